//! Conditional split: sends each row to the output whose condition it meets.

use crate::diagnostics::{Error, Result, fail};
use crate::expr::functions::{Func, call};
use crate::expr::syntax::lexer::{Token, tokens};
use crate::expr::syntax::{Line, parser};
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::nodes::context::holds;
use crate::nodes::{
    BuildContext, Category, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, TemplateMenu, choice,
    config,
};
use crate::plan::Counter;

pub const KIND: Kind = Kind {
    name: "split",
    title: "Split",
    help: "Sends each row to the output whose condition it meets",
    search_words: &["route", "branch", "conditional split", "switch"],
    category: Category::Combine,
    icon: "GIT_FORK",
    inputs: 1..=1,
    outputs: |node| SplitConfig::of(node).output_names(),
    settings: SplitConfig::SETTINGS,
    summary: |node| SplitConfig::of(node).output_names().join(", "),
    build: |context| build(context, &SplitConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"city":"Oslo","amount":5}"#, r#"{"city":"Bern","amount":9}"#, r#"{"city":"Oslo","amount":7}"#]],
        settings: r#"{"outputs": ["large = amount > 6"]}"#,
        followed_by: None,
        outputs: &[
            &[r#"{"city":"Bern","amount":9}"#, r#"{"city":"Oslo","amount":7}"#],
            &[r#"{"city":"Oslo","amount":5}"#],
        ],
    }),
};

const MENU: TemplateMenu = TemplateMenu {
    button: "Output",
    hint: "large = amount > 100",
    context: ExprContext::Row,
    templates: &[
        ("Where a column is null", "{no_{name}} = isNull({column})"),
        ("Where a column has a value", "{with_{name}} = !isNull({column})"),
    ],
};

choice! {
    /// Where a row goes that meets several conditions.
    pub enum Routing {
        First = ("first", "The first output that it meets"),
        All = ("all", "Every output that it meets"),
    }
}

config! {
    pub struct SplitConfig {
        outputs: LineList => OUTPUTS = Setting::new(
            "outputs",
            "Outputs",
            Editor::Lines(LinePurpose::Offered(&MENU)),
            "`name = condition`. A later node reads one as `split@name`",
        ),
        routing: Routing => MATCH = Setting::new(
            "match",
            "A row goes to",
            Editor::Choice(Routing::CHOICES),
            "What happens to a row that meets several conditions",
        ),
        default_output: String => DEFAULT = Setting::new(
            "default",
            "The other rows go to",
            Editor::TextOr("rest"),
            "The name of the output for rows that meet no condition",
        ),
    }
}

impl SplitConfig {
    /// The output ports, with the default one last. A line has its port as soon as it has a name, so that wires stay
    /// while its condition is being typed.
    pub fn output_names(&self) -> Vec<String> {
        let name = |line: &String| match tokens(line.split_once('=')?.0).ok()?.as_slice() {
            [(Token::Word(name) | Token::Braced(name), _), _] => Some(name.clone()),
            _ => None,
        };
        let mut names: indexmap::IndexSet<String> = self.outputs.iter().filter_map(name).collect();
        names.insert(self.default_output.clone());
        names.into_iter().collect()
    }
}

fn build(context: &mut BuildContext, config: &SplitConfig) -> Result<NodePlan> {
    config.outputs.require("add an output and its condition")?;
    let mut rows = context.inputs[0];
    let ports = config.output_names();
    let mut names = vec![config.default_output.clone()];
    let conditions = context.each_line(&config.outputs, |context, line| match parser::line(line)? {
        Line::Column { name, .. } if names.contains(&name) => fail!("there is already an output named \"{name}\""),
        Line::Column { name, value, .. } if ports.contains(&name) && !name.is_empty() => {
            names.insert(names.len() - 1, name);
            context.in_scope(rows, ExprContext::Row, |scope| holds(scope.check(&value)?))
        }
        _ => Err(Error::invalid("an output is written name = condition")),
    })?;

    // The filter of each output, in the order of `names`.
    let mut filters: Vec<Expr> = Vec::new();
    match config.routing {
        Routing::All => {
            for (condition, name) in conditions.into_iter().zip(&names) {
                filters.push(context.hide(&mut rows, HiddenColumn::Scratch(&format!("output {name}")), condition));
            }
            filters.push(call(Func::Not, vec![call(Func::Greatest, filters.clone())?])?);
        }
        Routing::First => {
            let branches =
                conditions.into_iter().zip(0..).flat_map(|(condition, index)| [condition, Expr::long(index)]);
            let chosen = call(Func::Case, branches.chain([Expr::long(names.len() as i64 - 1)]).collect())?;
            let chosen = context.hide(&mut rows, HiddenColumn::Scratch("output"), chosen);
            for index in 0..names.len() as i64 {
                filters.push(call(Func::Equals, vec![chosen.clone(), Expr::long(index)])?);
            }
        }
    }
    let rows = context.count(rows, names.iter().map(|name| Counter::Rows(format!("to {name}"))).zip(filters.clone()));
    let outputs = names.into_iter().zip(filters).map(|(name, filter)| (name, context.filter(rows, filter))).collect();
    Ok(NodePlan { outputs, ..NodePlan::default() })
}
