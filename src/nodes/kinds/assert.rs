//! Assert: tests every row, and marks those that fail or stops the run.

use super::window;
use crate::diagnostics::messages::unused_name;
use crate::diagnostics::{Error, Result, fail};
use crate::expr::functions::{Func, call};
use crate::expr::syntax::{Ast, AstKind, parser};
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::nodes::common::join_keys;
use crate::nodes::context::{every_column, holds, is_present};
use crate::nodes::{
    BuildContext, Category, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, TemplateMenu, choice,
    config, main_output,
};
use crate::plan::{Counter, RelationId, Window};
use crate::value::Type;

pub const KIND: Kind = Kind {
    name: "assert",
    title: "Assert",
    help: "Tests every row, and marks those that fail",
    search_words: &["validate", "check", "test", "data quality"],
    category: Category::Summarise,
    icon: "SHIELD_CHECK",
    inputs: 1..=2,
    outputs: main_output,
    settings: AssertConfig::SETTINGS,
    summary: |node| AssertConfig::of(node).rules.join(", "),
    build: |context| build(context, &AssertConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"id":1,"qty":3}"#, r#"{"id":2,"qty":0}"#]],
        settings: r#"{"rules": ["expectTrue(qty > 0)"]}"#,
        followed_by: Some(r#"{"kind": "derive", "columns": ["failed = isError()"]}"#),
        outputs: &[&[r#"{"id":1,"qty":3,"failed":false}"#, r#"{"id":2,"qty":0,"failed":true}"#]],
    }),
};

const MENU: TemplateMenu = TemplateMenu {
    button: "Expectation",
    hint: "expectTrue(qty > 0)",
    context: ExprContext::Row,
    templates: &[
        ("Is never null", "expectTrue(!isNull({column}))"),
        ("Is above zero", "expectTrue({column} > 0)"),
        ("Is unique", "expectUnique({column})"),
    ],
};

choice! {
    /// What happens to a row that fails an expectation.
    pub enum OnFailure {
        Mark = ("mark", "Is marked and counted"),
        Fail = ("fail", "Stops the run"),
    }
}

config! {
    pub struct AssertConfig {
        rules: LineList => RULES = Setting::new(
            "rules",
            "Expect",
            Editor::Lines(LinePurpose::Offered(&MENU)),
            "`expectTrue(condition)`, `expectUnique(value or [values])`, or `expectExists(condition)` with a second input. Further arguments: whether nulls pass, an id, which rows to test, and a message",
        ),
        on_failure: OnFailure => ON_FAILURE = Setting::new(
            "on_failure",
            "A row that fails",
            Editor::Choice(OnFailure::CHOICES),
            "`isError()` and `hasError(id)` read the mark",
        ),
    }
}

fn build(context: &mut BuildContext, config: &AssertConfig) -> Result<NodePlan> {
    config.rules.require("add an expectation")?;
    let mut rows = context.inputs[0];
    let mut ids: Vec<String> =
        context.hidden(rows, HiddenColumn::Errors).iter().flat_map(Expr::fields).map(|(id, _)| id).collect();
    let messages = context.each_line(&config.rules, |context, line| {
        let (id, message) = expectation(context, &mut rows, line)?;
        let id = match id {
            Some(id) if ids.contains(&id) => fail!("another assertion has the id \"{id}\""),
            Some(id) => id,
            None => unused_name(line.trim(), |name| ids.iter().any(|id| id == name)),
        };
        ids.push(id.clone());
        Ok((id, message))
    })?;
    let messages = context.mark_errors(&mut rows, messages);
    if config.on_failure == OnFailure::Fail {
        let row = call(Func::ToJson, vec![Expr::structure(every_column(&context.columns(rows)).collect())])?;
        let first = call(Func::Coalesce, messages.into_iter().map(|(_, message)| message).collect())?;
        let explained = call(
            Func::Iif,
            vec![is_present(first.clone())?, call(Func::Concat, vec![first, Expr::text(". The row is "), row])?],
        )?;
        let fix = AssertConfig::ON_FAILURE.fix("Mark such rows and go on", OnFailure::Mark);
        return Ok(context.stop_on(rows, explained, [fix]).into());
    }
    let counters = messages.into_iter().map(|(id, message)| Ok((Counter::Failures(id), is_present(message)?)));
    Ok(context.count(rows, counters.collect::<Result<Vec<_>>>()?).into())
}

/// Checks one expectation. Returns its id, if it has one, and an expression that is its message in the rows that fail
/// it and null in the others.
fn expectation(context: &mut BuildContext, rows: &mut RelationId, line: &str) -> Result<(Option<String>, Expr)> {
    let unknown =
        || Error::invalid("an expectation is expectTrue, expectUnique or expectExists, with one to five arguments");
    let AstKind::Call(kind, args) = parser::expression(line)?.kind else { return Err(unknown()) };
    let (subject, options) = args.split_first().ok_or_else(unknown)?;
    if options.len() > 4 {
        return Err(unknown());
    }
    let options = context.in_scope(*rows, ExprContext::Row, |scope| {
        options.iter().map(|option| scope.check(option)).collect::<Result<Vec<_>>>()
    })?;
    let [nulls_pass, id, row_filter, message] =
        [0, 1, 2, 3].map(|index| options.get(index).filter(|option| option.ty != Type::Null).cloned());
    let is_tested = row_filter.map_or(Ok(Expr::boolean(true)), holds)?;
    // The verdict is null where there is no value to test.
    let verdict = match kind.to_lowercase().as_str() {
        "expecttrue" => context.in_scope(*rows, ExprContext::Row, |scope| scope.check(subject)?.condition())?,
        "expectunique" => unique(context, rows, subject, is_tested.clone())?,
        "expectexists" => exists(context, rows, subject)?,
        _ => return Err(unknown()),
    };
    let nulls_pass = Expr::boolean(nulls_pass.map_or(Ok(false), |flag| flag.constant_flag())?);
    let passes =
        call(Func::Iif, vec![is_tested, call(Func::Coalesce, vec![verdict, nulls_pass])?, Expr::boolean(true)])?;
    let message = call(
        Func::Coalesce,
        vec![
            message.unwrap_or_else(Expr::null).widened(&Type::String),
            Expr::text(&format!("{} does not hold", line.trim())),
        ],
    )?;
    Ok((id.map(|id| id.constant_text()).transpose()?, call(Func::Iif, vec![passes, Expr::null(), message])?))
}

/// Whether no other tested row has the same value, by a count over a window that is partitioned by the value.
fn unique(context: &mut BuildContext, rows: &mut RelationId, subject: &Ast, is_tested: Expr) -> Result<Expr> {
    let parts = if let AstKind::Call(name, parts) = &subject.kind
        && name == "array"
    {
        &parts[..]
    } else {
        std::slice::from_ref(subject)
    };
    let partition = context.in_scope(*rows, ExprContext::Row, |scope| {
        parts.iter().map(|part| scope.check(part)).collect::<Result<Vec<_>>>()
    })?;
    let nulls = partition.iter().map(|key| call(Func::IsNull, vec![key.clone()])).chain([Ok(Expr::boolean(false))]);
    let has_null = call(Func::Greatest, nulls.collect::<Result<_>>()?)?;
    let is_alone = call(Func::Equals, vec![call(Func::CountIf, vec![is_tested])?, Expr::long(1)])?;
    let verdict = call(Func::Case, vec![is_alone, Expr::boolean(true), has_null, Expr::null(), Expr::boolean(false)])?;
    let (counted, mut verdict) =
        window::over(context, *rows, Window { partition, ..Window::default() }, vec![(String::new(), verdict)])?;
    *rows = counted;
    Ok(verdict.remove(0).1)
}

/// Whether the second input has a matching row, by a left mark join.
fn exists(context: &mut BuildContext, rows: &mut RelationId, subject: &Ast) -> Result<Expr> {
    let other = *context
        .inputs
        .get(1)
        .ok_or_else(|| Error::unfinished("connect the second input, in which the rows are expected"))?;
    let own = context.columns(*rows);
    let matched = HiddenColumn::Scratch(&format!("exists {}", context.unique_number(*rows))).name();
    let how = join_keys::mark_join(&matched);
    let joined = join_keys::join(context, [*rows, other], how);
    join_keys::add_condition(context, joined, subject)?;
    *rows = context.select(joined, every_column(&own));
    context.plan.amend(*rows).columns = own;
    let keys = join_keys::operator(context, joined).keys.iter().map(|(key, _)| is_present(key.clone()));
    let has_keys = call(Func::Least, keys.chain([Ok(Expr::boolean(true))]).collect::<Result<_>>()?)?;
    call(Func::Iif, vec![has_keys, Expr::column(&matched, &Type::Boolean)])
}
