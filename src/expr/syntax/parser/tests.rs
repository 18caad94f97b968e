use proptest::prelude::{Just, Strategy, prop_oneof};
use proptest::sample::select;

use super::*;
use crate::testing::check_property;

/// Prints a tree with every operator as a call.
fn show(ast: &Ast) -> String {
    let parts = ast.kind.parts().into_iter().map(show).collect::<Vec<_>>().join(", ");
    match &ast.kind {
        AstKind::Name(text) | AstKind::Number(text) => text.clone(),
        AstKind::Text(text) => format!("'{text}'"),
        AstKind::Call(name, _) => format!("{name}({parts})"),
        AstKind::Field(_, name) => format!("{parts}.{name}"),
        AstKind::Typed(_, ty) => format!("cast({parts}, {ty})"),
        AstKind::Interpolated(_) => format!("interpolate({parts})"),
        leaf => format!("{leaf:?}"),
    }
}

fn parsed(text: &str) -> String {
    show(&expression(text).unwrap())
}

#[test]
fn operators_have_javas_precedence_and_associate_to_the_left() {
    for (text, expected) in [
        (
            "a || b && c | d ^ e & f == g < h + i * j",
            "or(a, and(b, bitwiseOr(c, bitwiseXor(d, bitwiseAnd(e, equals(f, lesser(g, add(h, multiply(i, j)))))))))",
        ),
        ("a - b - c", "minus(minus(a, b), c)"),
        ("a / b * c % d", "mod(multiply(divide(a, b), c), d)"),
        ("(a + b) * c", "multiply(add(a, b), c)"),
        ("!a == b", "equals(not(a), b)"),
        ("-a.b[1] * 2", "multiply(negate(at(a.b, 1)), 2)"),
        ("a - -1", "minus(a, -1)"),
        ("a + b ? long[]", "cast(add(a, b), long[])"),
    ] {
        assert_eq!(parsed(text), expected);
    }
}

#[test]
fn literals_and_names_have_their_own_forms() {
    for (text, expected) in [
        ("[]", "array()"),
        ("[1, null]", "array(1, null())"),
        ("['a' -> 1, 'b' -> 2]", "associate('a', 1, 'b', 2)"),
        ("\"x{a + 1}y\"", "interpolate('x', add(a, 1), 'y')"),
        ("{true}", "true"),
        ("[$a, $1, $$, :b, #c]", r#"array(Parameter("a"), Capture(1), Matched, Local("b"), Variable("c"))"#),
        ("split@big@id", r#"Qualified { stream: "split", column: "id" }"#),
    ] {
        assert_eq!(parsed(text), expected);
    }
}

#[test]
fn a_span_covers_its_subexpression_and_any_parentheses() {
    let text = " (é + 1) * f(x.y, -2) ";
    let ast = expression(text).unwrap();
    let source = |ast: &Ast| &text[ast.span.clone()];
    let operands = ast.kind.parts();
    assert_eq!(source(&ast), text.trim());
    assert_eq!(operands.iter().copied().map(source).collect::<Vec<_>>(), ["(é + 1)", "f(x.y, -2)"]);
    assert_eq!(operands[1].kind.parts().into_iter().map(source).collect::<Vec<_>>(), ["x.y", "-2"]);
}

#[test]
fn an_error_has_its_line_and_the_span_to_underline() {
    for (text, message, span) in [
        ("a +", "expected a column, a value or a function", 3..3),
        ("a = 1", "= names a column", 2..3),
        ("unit price", "expected an operator", 5..10),
        ("f(a b)", "expected a comma or )", 4..5),
        ("(a", "expected )", 2..2),
        ("[1, 2 -> 3]", "in a map, every entry is written key -> value", 0..1),
        ("a ? lnog", "no type \"lnog\"", 4..8),
        ("a ? (x as long, x as long)", "this type names a field twice", 4..5),
    ] {
        let error = expression(text).unwrap_err();
        assert_eq!((error.message.as_str(), error.span.clone()), (message, Some(span)));
        assert_eq!((error.kind, error.line.as_deref()), (ErrorKind::Invalid, Some(text)));
    }
}

#[test]
fn lines_are_columns_locals_or_rules() {
    let Line::Column { name, value, declared } = line("customer.age ? long").unwrap() else { panic!() };
    assert_eq!((name.as_str(), show(&value).as_str(), declared), ("age", "customer.age", Some(Type::Long)));
    assert!(matches!(line("net := 1").unwrap(), Line::Local { name, .. } if name == "net"));
    let Line::Rule(rule) = line("each(a.b, depth(2), patternMatch(`x`), $1 = $$)").unwrap() else { panic!() };
    assert_eq!((rule.parent.as_ref().map(show).as_deref(), rule.depth, rule.outputs.len()), (Some("a.b"), 2, 1));
    assert!(matches!(rule.test, RuleTest::Pattern(_)));
    for text in ["a + 1", "a + 1 = 2", "each(a, b)", "each(depth(0), match(true))"] {
        assert!(line(text).is_err(), "{text}");
    }
}

#[test]
fn nesting_and_chains_are_limited() {
    // A build without optimisation needs more stack for the deepest expression than a test thread has.
    let thread = std::thread::Builder::new().stack_size(64 << 20).spawn(|| {
        for (open, close) in [("(", ")"), ("f(", ")"), ("[", "]"), ("!", "")] {
            let nested = |depth: usize| expression(&format!("{}a{}", open.repeat(depth), close.repeat(depth)));
            assert!(nested(MAX_NESTING - 1).is_ok(), "{open}");
            for depth in [MAX_NESTING, 100_000] {
                assert_eq!(nested(depth).unwrap_err().message, "this is nested more than 100 levels deep");
            }
        }
        assert!(ty(&format!("long{}", "[]".repeat(MAX_NESTING))).is_ok());
        assert!(ty(&format!("long{}", "[]".repeat(MAX_NESTING + 1))).is_err());
        let chain = |operators: usize| expression(&format!("a{}", "+a".repeat(operators)));
        assert!(chain(MAX_CHAIN - 1).is_ok());
        assert_eq!(chain(MAX_CHAIN).unwrap_err().message, "this chains more than 1000 operations");
    });
    thread.unwrap().join().unwrap();
}

/// A random tree of binary operators, written with as few parentheses as its precedence allows and as calls.
#[derive(Clone, Debug)]
struct Sample {
    infix: String,
    calls: String,
    precedence: usize,
}

#[test]
fn a_printed_tree_parses_to_the_same_tree() {
    let mut operators = Vec::new();
    for (precedence, group) in OPERATORS.iter().enumerate() {
        operators.extend(group.iter().map(|&(symbol, function)| (precedence, symbol, function)));
    }
    let leaf = "[a-c1-3]".prop_map(|name| Sample { infix: name.clone(), calls: name, precedence: usize::MAX });
    let tree = leaf.prop_recursive(5, 24, 2, move |inner| {
        (inner.clone(), select(operators.clone()), inner).prop_map(|(left, (precedence, symbol, function), right)| {
            let operand = |side: &Sample, min_precedence| {
                if side.precedence < min_precedence { format!("({})", side.infix) } else { side.infix.clone() }
            };
            Sample {
                infix: format!("{} {symbol} {}", operand(&left, precedence), operand(&right, precedence + 1)),
                calls: format!("{function}({}, {})", left.calls, right.calls),
                precedence,
            }
        })
    });
    check_property(300, tree, |sample| assert_eq!(parsed(&sample.infix), sample.calls));
}

#[test]
fn a_printed_type_parses_to_the_same_type() {
    let leaf = prop_oneof![select(Type::SIMPLE.to_vec()), Just(Type::Decimal(38, 0)), Just(Type::Decimal(5, 5))];
    let types = leaf.prop_recursive(4, 16, 3, |inner| {
        let fields = proptest::collection::vec((r"as|null|[ab1 }\\]{0,3}", inner.clone()), 0..4);
        prop_oneof![
            inner.clone().prop_map(Type::array),
            inner.prop_map(|value| Type::Map(value.into())),
            fields.prop_map(|fields| Type::Struct(fields.into_iter().collect())),
        ]
    });
    check_property(300, types, |expected| assert_eq!(ty(&expected.to_string()), Ok(expected)));
}

#[test]
fn any_text_parses_or_gives_an_error_with_a_valid_span() {
    let fragments = [
        "a", "é", "1", " ", "'", "\"", "`", "{", "}", "(", ")", "[", "]", "\\", "\\u", ",", ".", "-", "->", "=", ":=",
        "?", "@", "@(", "#", "$", "/*", "each(", "match(", "depth(", "decimal(",
    ];
    check_property(3000, proptest::collection::vec(select(fragments.to_vec()), 0..9), |fragments| {
        let text = fragments.concat();
        for error in [expression(&text).err(), line(&text).err(), ty(&text).err()].into_iter().flatten() {
            assert!(error.span.clone().and_then(|span| text.get(span)).is_some(), "{error:?}");
        }
    });
}
