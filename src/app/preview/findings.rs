//! The top of a column's profile: the steps that its values call for, and its similar spellings, each one click away.

use egui::{Align, Label, Layout, Ui, vec2};
use indicatif::HumanCount;

use crate::app::all_rows::{AllRows, SharedCounts};
use crate::app::background::{AsyncMemo, Publish};
use crate::app::value_list::display_text;
use crate::app::widgets;
use crate::authoring::proposals::{self, Proposal};
use crate::authoring::spellings::{self, Cluster};
use crate::diagnostics::{Result, messages};
use crate::engine::{Control, ValueCounts};
use crate::nodes::kinds::clean::{Action, Step};
use crate::plan::Fingerprint;
use crate::value::Type;

/// Each is to be read before it is merged, and the next ones appear afterwards.
const MAX_CLUSTERS_SHOWN: usize = 20;
const FEW_CLUSTERS: usize = 3;
const MAX_CLUSTER_CHARS: usize = 200;

#[derive(Default)]
pub struct Findings {
    in_values: AsyncMemo<SharedCounts, ValueFindings>,
    duplicates: AsyncMemo<Fingerprint, Option<u64>>,
    shows_more_clusters: bool,
}

struct ValueFindings {
    proposals: Vec<Proposal>,
    /// The first few, of `cluster_count`.
    clusters: Vec<Cluster>,
    cluster_count: usize,
}

fn examine(
    name: &str,
    counts: &ValueCounts,
    control: &Control,
    publish: Publish<ValueFindings>,
) -> Result<ValueFindings> {
    let values = counts.listed();
    let mut proposals = Vec::new();
    // A count that leaves cells out would be wrong.
    if counts.unlisted == 0 {
        proposals = proposals::for_gaps(name, &values, counts.nulls);
    }
    publish(ValueFindings { proposals: proposals.clone(), clusters: vec![], cluster_count: 0 });
    if counts.unlisted == 0 {
        proposals.extend(proposals::for_type(name, &values, &|| control.check())?);
    }
    let mut clusters = spellings::clusters(counts.values.keys().map(String::as_str), &|| control.check())?;
    let cluster_count = clusters.len();
    clusters.truncate(MAX_CLUSTERS_SHOWN);
    Ok(ValueFindings { proposals, clusters, cluster_count })
}

impl Findings {
    pub fn is_working(&self) -> bool {
        self.in_values.working().or(self.duplicates.working()).is_some()
    }

    pub fn poll(&mut self) {
        self.in_values.poll();
        self.duplicates.poll();
    }

    /// Returns the step that the user asked for. `counts` are those of the column, once all its rows are counted.
    pub fn show(&mut self, ui: &mut Ui, rows: &AllRows, name: &str, counts: Option<&SharedCounts>) -> Option<Step> {
        // The values are what the user waits for, so nothing competes with counting them.
        let counts = counts?;
        let is_text = rows.columns().get(name) == Some(&Type::String);
        if is_text {
            self.in_values.follow(ui.ctx(), counts.clone(), || {
                let counts = counts.0.clone();
                let name = name.to_owned();
                move |control: &Control, publish: Publish<ValueFindings>| examine(&name, &counts, control, publish)
            });
        } else {
            self.in_values.suspend();
        }
        self.duplicates.follow(ui.ctx(), rows.key()?, || {
            let rows = rows.clone();
            move |control: &Control, _: Publish<Option<u64>>| {
                rows.engine.count_duplicates(&rows.compiled, rows.relation, control)
            }
        });

        let mut chosen = None;
        if let Some(found) = self.in_values.fresh() {
            for proposal in &found.proposals {
                chosen = offer_step(ui, proposal).or(chosen);
            }
            let values = show_clusters(ui, found, &mut self.shows_more_clusters);
            if !values.is_empty() {
                chosen = Some(Step::new(Action::ReplaceValues { values }, [name]));
            }
            if !found.clusters.is_empty() && counts.0.values.len() > spellings::MAX_SPELLINGS_FOR_TYPOS {
                let limit = HumanCount(spellings::MAX_SPELLINGS_FOR_TYPOS as u64);
                widgets::hint(ui, format!("Typos are found for the {limit} most common spellings."));
            }
        }
        // Findings only ever appear below those in view, so that no button moves from under the pointer.
        if self.in_values.working().is_none()
            && let Some(proposal) = self.duplicates.fresh().copied().flatten().and_then(proposals::for_duplicates)
        {
            chosen = offer_step(ui, &proposal).or(chosen);
        }
        chosen
    }
}

fn offer_step(ui: &mut Ui, proposal: &Proposal) -> Option<Step> {
    let name = format!("{}: {}", proposal.label, proposal.finding);
    offer(ui, &proposal.finding, proposal.label, &name).then(|| proposal.step.clone())
}

/// Shows a text with a button at its right, and returns whether that was clicked.
fn offer(ui: &mut Ui, text: &str, label: &str, name: &str) -> bool {
    let row = ui.allocate_ui_with_layout(vec2(ui.available_width(), 19.0), Layout::right_to_left(Align::Min), |ui| {
        let button = widgets::chip(ui, label, name);
        ui.vertical(|ui| ui.add(Label::new(text).wrap()));
        button.clicked()
    });
    row.inner
}

/// Returns the replacements for the clusters that the user asked to merge.
fn show_clusters(ui: &mut Ui, found: &ValueFindings, shows_more: &mut bool) -> Vec<(String, Option<String>)> {
    let limit = if *shows_more { MAX_CLUSTERS_SHOWN } else { FEW_CLUSTERS };
    let clusters = &found.clusters[..found.clusters.len().min(limit)];
    if clusters.is_empty() {
        return vec![];
    }
    let mut merged: &[Cluster] = &[];
    ui.horizontal(|ui| {
        widgets::caption(ui, "Similar spellings");
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let label = if clusters.len() == found.cluster_count { "Merge all" } else { "Merge these" };
            if clusters.len() > 1 && widgets::chip(ui, label, "Merge all these spellings").clicked() {
                merged = clusters;
            }
        });
    });
    for cluster in clusters {
        let variants: Vec<String> = cluster.variants.iter().map(|it| display_text(Some(it))).collect();
        let value = messages::one_line(&display_text(Some(&cluster.value)), MAX_CLUSTER_CHARS);
        let text = format!("{} → {value}", messages::one_line(&variants.join(", "), MAX_CLUSTER_CHARS));
        if offer(ui, &text, "Merge", &format!("Merge into {value}")) {
            merged = std::slice::from_ref(cluster);
        }
    }
    let more = HumanCount((found.cluster_count - clusters.len()) as u64);
    if clusters.len() < found.clusters.len() {
        *shows_more = widgets::chip(ui, &format!("{more} more"), "Show more spellings").clicked();
    } else if clusters.len() < found.cluster_count {
        widgets::hint(ui, format!("{more} more follow once these are merged."));
    }
    let mut values = Vec::new();
    for cluster in merged {
        values.extend(cluster.variants.iter().map(|variant| (variant.clone(), Some(cluster.value.clone()))));
    }
    values
}
