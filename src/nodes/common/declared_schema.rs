//! A source's declared columns. One with a pattern is read as text, or as its file types it, and converted afterwards.

use super::rejected;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::expr::functions::{self, Func, call};
use crate::expr::syntax::parser;
use crate::expr::{Expr, HiddenColumn};
use crate::formats::OnError;
use crate::formats::infer::{ReadSchema, SchemaResolver};
use crate::nodes::context::{every_column, is_present};
use crate::nodes::kinds::cast;
use crate::nodes::kinds::source::SourceConfig;
use crate::nodes::{BuildContext, LineList};
use crate::plan::{Counter, Operator, RelationId};
use crate::value::{Fields, Type};

#[derive(Default)]
pub struct DeclaredSchema {
    /// The columns with the types that the reader is to give them.
    pub columns: Fields,
    patterned: Vec<PatternedColumn>,
}

/// A column that is declared with a pattern, as in `day as date 'dd.MM.yyyy'`.
struct PatternedColumn {
    name: String,
    ty: Type,
    /// The pattern, and any locale or time zone after it.
    format: Vec<String>,
}

impl DeclaredSchema {
    pub fn parse(context: &mut BuildContext, lines: &LineList) -> Result<Self> {
        let mut declared = Self::default();
        context.each_line(lines, |_, line| {
            let (name, ty, format) = parser::formatted_declaration(line)?;
            if declared.columns.get(&name).is_some() {
                return Err(Error::invalid(format!("\"{name}\" is declared twice")));
            }
            if format.is_empty() {
                declared.columns.set(&name, ty);
            } else {
                declared.columns.set(&name, Type::String);
                declared.patterned.push(PatternedColumn { name, ty, format });
            }
            Ok(())
        })?;
        Ok(declared)
    }

    /// The declared columns, followed by the other columns of a database table whose types are known.
    pub fn with_table_columns(&self, table_columns: &[(String, Option<Type>)]) -> Fields {
        let mut columns = self.columns.clone();
        for (name, ty) in table_columns {
            if let (Some(ty), Ok(None)) = (ty, self.columns.find(name)) {
                columns.set(name, ty.clone());
            }
        }
        columns
    }

    /// Reads a patterned column as a number or a date if the file itself stores it as one. Printed as text, it would be
    /// in Flowmill's notation and not the pattern's: 1.125 in German is 1125.
    fn keep_types_of_file(&self, context: &mut BuildContext, rows: RelationId) -> Result<()> {
        let relations = context.plan.upstream(rows);
        let first = *relations.first().expect("rows come from a scan");
        let observed = context.sources[&context.id].inferred.observed.clone();
        let Operator::Scan(scan) = &mut context.plan.amend(first).operator else { return Ok(()) };
        let typing = scan.description.format.typing();
        if typing.is_untyped() {
            return Ok(());
        }
        let resolver = SchemaResolver {
            node: &context.node.name,
            typing,
            hints: context.hints,
            stats: &StatsCollector::default(),
        };
        let undeclared = resolver.rows(observed, &Fields::default())?;
        let (ReadSchema::Struct(schema_of_rows), ReadSchema::Struct(undeclared)) = (&mut scan.schema, undeclared)
        else {
            return Ok(());
        };
        let mut retyped = Vec::new();
        for (key, field) in &mut schema_of_rows.fields {
            if self.patterned.iter().any(|column| column.name == field.name)
                && let Some(inferred) = undeclared.fields.get(key)
                && !inferred.schema.ty().is_nested()
                && !matches!(inferred.schema.ty(), Type::Boolean | Type::Binary)
            {
                field.schema = inferred.schema.clone();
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

    /// Converts the patterned columns. A text that does not fit its pattern becomes null or makes a bad record, which
    /// goes into `rejected_column` if there is one.
    pub fn convert(
        &self,
        context: &mut BuildContext,
        mut rows: RelationId,
        on_error: OnError,
        rejected_column: Option<&str>,
    ) -> Result<RelationId> {
        if self.patterned.is_empty() {
            return Ok(rows);
        }
        self.keep_types_of_file(context, rows)?;
        let mut reasons = Vec::new();
        let mut changed = Vec::new();
        for PatternedColumn { name, ty, format } in &self.patterned {
            let text = Expr::column(name, context.columns(rows).get(name).unwrap_or(&Type::String));
            if on_error == OnError::Null {
                changed.push((name.clone(), functions::cast_or_null_counted(text, ty, format)?));
                continue;
            }
            let converted = functions::cast_or_null(text.clone(), ty, format)?;
            let converted = context.hide(&mut rows, HiddenColumn::Scratch(&format!("read:{name}")), converted);
            reasons.push(cast::misfit(name, text, &converted, format)?);
            changed.push((name.clone(), converted));
        }
        if reasons.is_empty() {
            return Ok(context.derive(rows, changed));
        }
        let reason = context.hide(&mut rows, HiddenColumn::Scratch("read"), call(Func::Coalesce, reasons)?);
        let columns = context.columns(rows);
        match rejected_column.and_then(|name| Some((name, columns.get(name)?))) {
            None => rows = context.stop_on(rows, reason, rejected::fixes(&SourceConfig::ON_ERROR)),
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
