//! A source's declared columns. One with a pattern is read as text, or as its file types it, and converted afterwards.

use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::expr::functions::{self, Func, call};
use crate::expr::syntax::parser;
use crate::expr::{Expr, HiddenColumn};
use crate::formats::OnError;
use crate::formats::infer::{ReadSchema, SchemaResolver};
use crate::nodes::context::{every_column, is_present};
use crate::nodes::kinds::cast;
use crate::nodes::{BuildContext, Setting};
use crate::plan::{Counter, Operator, RelationId};
use crate::value::{Fields, Type};

#[derive(Default)]
pub struct Declared {
    /// As the reader is to give them.
    pub columns: Fields,
    patterned: Vec<(String, Type, Vec<String>)>,
}

impl Declared {
    pub fn of(context: &mut BuildContext, setting: &Setting) -> Result<Self> {
        let mut declared = Self::default();
        context.each_line(&setting.line_list(context.node), |_, line| {
            let (name, ty, format) = parser::formatted_declaration(line)?;
            if declared.columns.get(&name).is_some() {
                return Err(Error::invalid(format!("\"{name}\" is declared twice")));
            }
            declared.columns.set(&name, if format.is_empty() { ty.clone() } else { Type::String });
            declared.patterned.extend((!format.is_empty()).then_some((name, ty, format)));
            Ok(())
        })?;
        Ok(declared)
    }

    /// The columns, and after them those whose type a database states.
    pub fn with_stated(&self, stated: &[(String, Option<Type>)]) -> Fields {
        let is_free = |name: &str| self.columns.find(name).is_ok_and(|found| found.is_none());
        let typed =
            stated.iter().filter(|(name, _)| is_free(name)).filter_map(|(name, ty)| Some((name.clone(), ty.clone()?)));
        self.columns.iter().map(|(name, ty)| (name.to_owned(), ty.clone())).chain(typed).collect()
    }

    /// Has a number or a date that the file itself types read as that. Printed as text, it would be in Flowmill's
    /// notation and not the pattern's: 1.125 in German is 1125.
    fn keep_types_of_file(&self, context: &mut BuildContext, rows: RelationId) -> Result<()> {
        let relations = context.plan.upstream(rows);
        let first = *relations.first().expect("rows come from a scan");
        let Operator::Scan(scan) = &mut context.plan.amend(first).operator else { return Ok(()) };
        let typing = scan.source.format.typing();
        if typing.is_untyped() {
            return Ok(());
        }
        let resolver = SchemaResolver {
            node: &context.node.name,
            typing,
            hints: context.hints,
            stats: &StatsCollector::default(),
        };
        let undeclared = resolver.rows(scan.survey.shape.clone(), &Fields::default())?;
        let (ReadSchema::Struct(layout), ReadSchema::Struct(undeclared)) = (&mut scan.layout, undeclared) else {
            return Ok(());
        };
        let mut retyped = Vec::new();
        for (key, field) in &mut layout.fields {
            if self.patterned.iter().any(|(name, ..)| *name == field.name)
                && let Some(own) = undeclared.fields.get(key)
                && !own.schema.ty().is_nested()
                && !matches!(own.schema.ty(), Type::Boolean | Type::Binary)
            {
                field.schema = own.schema.clone();
                retyped.push((field.name.clone(), field.schema.ty()));
            }
        }
        for id in relations {
            for (name, ty) in &retyped {
                context.plan.amend(id).columns.set(name, ty.clone());
            }
        }
        Ok(())
    }

    /// A text that does not fit its pattern is null or makes a bad record, which goes into `marker` if there is one.
    pub fn read_patterns(
        &self,
        context: &mut BuildContext,
        mut rows: RelationId,
        on_error: OnError,
        marker: Option<&str>,
    ) -> Result<RelationId> {
        if self.patterned.is_empty() {
            return Ok(rows);
        }
        self.keep_types_of_file(context, rows)?;
        let (mut reasons, mut changed) = (vec![], vec![]);
        for (name, ty, format) in &self.patterned {
            let text = Expr::column(name, context.columns(rows).get(name).unwrap_or(&Type::String));
            if on_error == OnError::Null {
                changed.push((name.clone(), functions::cast_or_null_counted(text, ty, format)?));
                continue;
            }
            let fitted = functions::cast_or_null(text.clone(), ty, format)?;
            let fitted = context.hide(&mut rows, HiddenColumn::Scratch(&format!("read:{name}")), fitted);
            reasons.push(cast::misfit(name, text, &fitted, format)?);
            changed.push((name.clone(), fitted));
        }
        if reasons.is_empty() {
            return Ok(context.derive(rows, changed));
        }
        let (reason, columns) = (
            context.hide(&mut rows, HiddenColumn::Scratch("read"), call(Func::Coalesce, reasons)?),
            context.columns(rows),
        );
        match marker.and_then(|name| Some((name, columns.get(name)?))) {
            None => rows = context.filter(rows, functions::stop(reason)),
            Some((name, ty)) => {
                let row = Expr::structure(every_column(&columns).filter(|(other, _)| other != name).collect());
                let reject = Expr::structure(vec![
                    ("text".into(), call(Func::ToJson, vec![row])?),
                    ("reason".into(), reason.clone()),
                ]);
                let is_bad = is_present(reason)?;
                changed.push((
                    name.to_owned(),
                    call(Func::Iif, vec![is_bad.clone(), reject.widened(ty), Expr::column(name, ty)])?,
                ));
                rows = context.count(rows, [(Counter::Rejects, is_bad)]);
            }
        }
        Ok(context.derive(rows, changed))
    }
}
