//! Picks the arrays to unroll, and says how many rows each choice would give before it is made.

use std::collections::HashMap;

use egui::{Align, Layout, RichText, Ui};
use indicatif::HumanCount;

use super::Form;
use crate::app::background::AsyncMemo;
use crate::app::theme::Theme;
use crate::app::tree;
use crate::app::widgets::{self, Named, icon};
use crate::authoring::insert;
use crate::engine::{Control, rows_after_unrolling};
use crate::expr::syntax::parser;
use crate::expr::{Parameters, Scope};
use crate::value::{Fields, Type, quote_path};

type Path = Vec<String>;

/// For each array not yet ticked, the rows there would be with it.
pub type Forecast = AsyncMemo<u64, HashMap<Path, f64>>;

const MAX_LISTED: usize = 60;

/// A line's path as the input spells it.
fn resolved(line: &str, input: &Fields) -> Option<Path> {
    Scope::new(input, &Parameters::new()).path(&parser::path(line).ok()?.names).ok()?.as_path()
}

impl Form<'_> {
    pub(super) fn arrays(&mut self, ui: &mut Ui) {
        let (input, mut lines) = (self.input().cloned().unwrap_or_default(), self.lines());
        let branches = tree::branches(&input, &|_| true);
        let arrays: Vec<_> = branches
            .iter()
            .filter(|branch| matches!(branch.ty, Type::Array(_) | Type::Map(_)))
            .take(MAX_LISTED)
            .collect();
        let ticked: Vec<Option<Path>> = lines.iter().map(|line| resolved(line, &input)).collect();
        self.follow_forecast(
            ui,
            ticked.iter().flatten().cloned().collect(),
            arrays.iter().map(|it| it.path.clone()).collect(),
        );

        let before = lines.clone();
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            for array in &arrays {
                let place = ticked.iter().position(|path| path.as_ref() == Some(&array.path));
                ui.horizontal(|ui| {
                    let label = crate::diagnostics::messages::one_line(&array.dotted(), 30);
                    if widgets::checkbox(ui, &mut place.is_some(), &label)
                        .named(format!("Unroll {}", array.dotted()))
                        .clicked()
                    {
                        match place {
                            Some(place) => _ = lines.remove(place),
                            None => lines.push(insert::unroll_line(&array.path, array.ty)),
                        }
                    }
                    tree::type_label(ui, array.ty);
                    if let Some(rows) =
                        self.lookups.forecast.fresh().and_then(|all| all.get(&array.path)).filter(|_| place.is_none())
                    {
                        let text = RichText::new(format!("→ {} rows", HumanCount(*rows as u64)))
                            .small()
                            .color(Theme::of(ui).muted);
                        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                            ui.label(text).on_hover_text("The rows there would be with this ticked too")
                        });
                    }
                });
            }
            let others = before
                .iter()
                .zip(&ticked)
                .filter(|(_, path)| !arrays.iter().any(|array| path.as_ref() == Some(&array.path)));
            for (line, _) in others {
                if widgets::checkbox(ui, &mut true, line).named(format!("Unroll {line}")).clicked() {
                    lines.retain(|other| other != line);
                }
            }
        });
        if arrays.is_empty() && lines.is_empty() {
            widgets::hint(
                ui,
                if self.input().is_some() {
                    "The input has no arrays. Its structs are still spread into columns."
                } else {
                    "The input's arrays will be listed here."
                },
            );
        }
        let objects: Vec<_> =
            branches.iter().filter(|branch| matches!(branch.ty, Type::Struct(_))).take(MAX_LISTED).collect();
        if !objects.is_empty() {
            let button = ui
                .add(egui::Button::new((widgets::glyph(icon::PLUS), "An object's entries")).frame_when_inactive(false));
            egui::Popup::menu(
                &button.named("An object's entries").on_hover_text("For an object keyed by ids: a row for each key"),
            )
            .show(|ui| {
                egui::ScrollArea::vertical().max_height(320.0).show(ui, |ui| {
                    lines.extend(
                        objects
                            .iter()
                            .filter(|it| ui.button(it.dotted()).clicked())
                            .map(|it| insert::unroll_line(&it.path, it.ty)),
                    );
                });
            });
        }
        if lines != before {
            self.set(lines);
        }
    }

    fn follow_forecast(&mut self, ui: &Ui, ticked: Vec<Path>, candidates: Vec<Path>) {
        let is_plain_product = !self.node.settings.contains_key("root")
            && self.node.settings.get("combine").is_none_or(|it| it == "cross");
        let analysis = self
            .scene
            .analyzer
            .analysis()
            .filter(|it| is_plain_product && it.compiled.is_exact && it.job.flow.computes_like(self.scene.flow));
        let Some((analysis, rows)) =
            analysis.and_then(|it| Some((it, it.compiled.relation(self.node.inputs.first()?)?)))
        else {
            return self.lookups.forecast.suspend();
        };
        self.lookups.forecast.follow(ui.ctx(), analysis.serial, || {
            let (engine, compiled) = (self.scene.analyzer.engine.clone(), analysis.compiled.clone());
            move |control: &Control, _: &dyn Fn(_)| {
                let mut totals: HashMap<Path, f64> =
                    candidates.into_iter().filter(|it| !ticked.contains(it)).map(|path| (path, 0.0)).collect();
                if !totals.is_empty() {
                    engine.each_batch(&compiled, rows, control, |batch| {
                        totals.iter_mut().for_each(|(path, total)| {
                            *total += rows_after_unrolling(batch, &[&ticked[..], std::slice::from_ref(path)].concat())
                        });
                        Ok(())
                    })?;
                }
                Ok(totals)
            }
        });
    }

    pub(super) fn root(&mut self, ui: &mut Ui) {
        let input = self.input().cloned().unwrap_or_default();
        let unrolled = self.node.settings.get("unroll").and_then(|lines| lines.as_array()).into_iter().flatten();
        let paths: Vec<Path> = unrolled.filter_map(|line| resolved(line.as_str()?, &input)).collect();
        let above_all = paths.first().into_iter().flat_map(|first| (1..=first.len()).map(|length| &first[..length]));
        let roots = above_all.filter(|root| {
            paths.iter().all(|path| path.starts_with(root)) && !matches!(input.type_at(root), Type::Struct(_))
        });
        let options: Vec<_> =
            roots.map(|root| (quote_path(root).into(), format!("Drop rows without {}", root.join(".")))).collect();
        self.choose(ui, "None: keep every row", options);
    }
}
