//! Conditional split: sends each row to the output whose condition it meets.

use crate::diagnostics::{Error, Result, fail};
use crate::expr::functions::{Func, call};
use crate::expr::syntax::lexer::{Token, tokens};
use crate::expr::syntax::{Line, parser};
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::flow::Node;
use crate::nodes::context::holds;
use crate::nodes::{BuildContext, Editor, Kind, Lines, Menu, NodePlan, Role, Setting};
use crate::plan::Counter;

pub const KIND: Kind = Kind {
    name: "split",
    title: "Split",
    help: "Sends each row to the output whose condition it meets",
    role: Role::Combine,
    icon: "GIT_FORK",
    inputs: 1..=1,
    outputs,
    settings: &[&OUTPUTS, &MATCH, &DEFAULT],
    summary: |node| outputs(node).join(", "),
    build,
};

const MENU: Menu = Menu {
    button: "Output",
    hint: "large = amount > 100",
    place: ExprContext::Row,
    offers: &[
        ("Where a column is null", "{no_{name}} = isNull({column})"),
        ("Where a column has a value", "{with_{name}} = !isNull({column})"),
    ],
};

const OUTPUTS: Setting = Setting::new(
    "outputs",
    "Outputs",
    Editor::Lines(Lines::Offered(&MENU)),
    "`name = condition`. A later node reads one as `split@name`",
);
const MATCH: Setting = Setting::new(
    "match",
    "A row goes to",
    Editor::Choice(&[("first", "The first output that it meets"), ("all", "Every output that it meets")]),
    "What happens to a row that meets several conditions",
);
const DEFAULT: Setting = Setting::new(
    "default",
    "The other rows go to",
    Editor::Text("rest"),
    "The name of the output for rows that meet no condition: `rest` by default",
);

/// A line has its output as soon as it has a name, so that wires stay while the condition is being typed.
fn outputs(node: &Node) -> Vec<String> {
    let name = |line: &str| match tokens(line.split_once('=')?.0).ok()?.as_slice() {
        [(Token::Word(name) | Token::Braced(name), _), _] => Some(name.clone()),
        _ => None,
    };
    let names =
        OUTPUTS.lines(node).into_iter().filter_map(name).chain([DEFAULT.text(node).unwrap_or("rest").to_owned()]);
    names.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let (node, mut rows) = (context.node, context.inputs[0]);
    if OUTPUTS.lines(node).is_empty() {
        return Err(OUTPUTS.error(Error::unfinished("add an output and its condition")));
    }
    let mut names = vec![DEFAULT.text(node).unwrap_or("rest").to_owned()];
    let conditions =
        context.each_line(&OUTPUTS.line_list(context.node), |context, line| match parser::line(line)? {
            Line::Column { name, .. } if names.contains(&name) => fail!("there is already an output named \"{name}\""),
            Line::Column { name, value, .. } if outputs(node).contains(&name) && !name.is_empty() => {
                names.insert(names.len() - 1, name);
                context.in_scope(rows, ExprContext::Row, |scope| holds(scope.check(&value)?))
            }
            _ => Err(Error::invalid("an output is written name = condition")),
        })?;

    let mut tests: Vec<Expr> = Vec::new();
    if MATCH.text(node) == Some("all") {
        tests.extend(conditions.into_iter().zip(&names).map(|(condition, name)| {
            context.hide(&mut rows, HiddenColumn::Scratch(&format!("output {name}")), condition)
        }));
        tests.push(call(Func::Not, vec![call(Func::Greatest, tests.clone())?])?);
    } else {
        let branches = conditions.into_iter().zip(0..).flat_map(|(condition, place)| [condition, Expr::long(place)]);
        let place = call(Func::Case, branches.chain([Expr::long(names.len() as i64 - 1)]).collect())?;
        let place = context.hide(&mut rows, HiddenColumn::Scratch("output"), place);
        tests = (0..names.len() as i64)
            .map(|own| call(Func::Equals, vec![place.clone(), Expr::long(own)]))
            .collect::<Result<_>>()?;
    }
    let rows = context.count(rows, names.iter().map(|name| Counter::Rows(format!("to {name}"))).zip(tests.clone()));
    Ok(NodePlan {
        outputs: names.into_iter().zip(tests).map(|(name, test)| (name, context.filter(rows, test))).collect(),
        ..NodePlan::default()
    })
}
