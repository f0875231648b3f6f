//! Keeps of an expression what is sure to be evaluated, and what a condition could turn on.

use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Operator, UnaryOp};

use crate::model::python::{Call, Comparison, Expression, Text};

const DEEPEST: usize = 24;
/// A longer string is neither a name nor a version.
const LONGEST_STRING: usize = 120;

pub fn lower(expression: &Expr) -> Expression {
    Depth(0).lower(expression)
}

/// For expressions whose values do not matter.
pub fn each<'a>(expressions: impl IntoIterator<Item = &'a Expr>) -> Expression {
    Depth(0).each(expressions)
}

/// `c` of `c`, `a.b.c` or `a.b.c()`.
pub fn last_name(expression: &Expr) -> &str {
    match expression {
        Expr::Name(name) => &name.id,
        Expr::Attribute(attribute) => &attribute.attr,
        Expr::Call(call) => last_name(&call.func),
        _ => "",
    }
}

pub fn is_name(expression: &Expr, name: &str) -> bool {
    expression.as_name_expr().is_some_and(|it| it.id == name)
}

#[derive(Clone, Copy)]
struct Depth(usize);

impl Depth {
    fn lower(self, expression: &Expr) -> Expression {
        let inner = Self(self.0 + 1);
        let (one, all) = (
            |it: &Expr| Box::new(inner.lower(it)),
            |items: &[Expr]| items.iter().map(|it| inner.lower(it)).collect(),
        );
        match expression {
            _ if self.0 > DEEPEST => Expression::Unknown,
            Expr::NoneLiteral(_) => Expression::None,
            Expr::BooleanLiteral(literal) => Expression::Bool(literal.value),
            Expr::NumberLiteral(_) => {
                number(expression).map_or(Expression::Unknown, Expression::Int)
            }
            Expr::StringLiteral(_) => {
                string(expression).map_or(Expression::Unknown, Expression::Str)
            }
            Expr::Name(name) => Expression::Name(name.id.as_str().into()),
            Expr::Attribute(attribute) => {
                Expression::Attribute(one(&attribute.value), attribute.attr.as_str().into())
            }
            Expr::Call(call) => inner.call(call),
            Expr::Tuple(tuple)
                if tuple.elts.len() <= 4 && !tuple.elts.iter().any(Expr::is_starred_expr) =>
            {
                Expression::Tuple(all(&tuple.elts))
            }
            Expr::Tuple(ast::ExprTuple { elts, .. })
            | Expr::List(ast::ExprList { elts, .. })
            | Expr::Set(ast::ExprSet { elts, .. }) => {
                table(elts.iter().map(Some)).unwrap_or_else(|| inner.each(elts))
            }
            Expr::Dict(dict) => inner.dictionary(dict),
            Expr::DictComp(made) => match (
                &made.generators[..],
                made.key.as_deref().and_then(Expr::as_name_expr),
            ) {
                ([each], Some(key)) if each.ifs.is_empty() && is_name(&each.target, &key.id) => {
                    Expression::Keys(one(&each.iter))
                }
                _ => Expression::Unknown,
            },
            Expr::Subscript(entry) if entry.value.is_name_expr() && entry.slice.is_name_expr() => {
                Expression::Entry(Box::new(
                    [&entry.value, &entry.slice].map(|it| inner.lower(it)),
                ))
            }
            Expr::Subscript(subscript) => match (&*subscript.slice, index(&subscript.slice)) {
                (_, Some(at)) => Expression::Item(one(&subscript.value), at),
                (
                    Expr::Slice(ast::ExprSlice {
                        lower: None,
                        upper: Some(end),
                        step: None,
                        ..
                    }),
                    _,
                ) => index(end).map_or_else(
                    || inner.each([&*subscript.value]),
                    |end| Expression::Prefix(one(&subscript.value), end),
                ),
                _ => inner.each([&*subscript.value, &subscript.slice]),
            },
            Expr::BinOp(sum) if sum.op == Operator::Add => {
                Expression::Join(vec![inner.lower(&sum.left), inner.lower(&sum.right)])
            }
            Expr::BinOp(operation) => inner.each([&*operation.left, &operation.right]),
            Expr::FString(text) => inner.formatted(text),
            Expr::UnaryOp(operation) if operation.op == UnaryOp::Not => {
                Expression::Not(one(&operation.operand))
            }
            Expr::BoolOp(operation) if operation.op == BoolOp::And => {
                Expression::And(all(&operation.values))
            }
            Expr::BoolOp(operation) => Expression::Or(all(&operation.values)),
            Expr::Compare(chain) => {
                let lefts = [&*chain.left].into_iter().chain(&chain.comparators);
                let links = lefts.zip(&chain.ops).zip(&chain.comparators);
                Expression::And(
                    links
                        .map(|((left, op), right)| {
                            compare(inner.lower(left), *op, inner.lower(right))
                        })
                        .collect(),
                )
            }
            Expr::If(choice) => Expression::Choice(Box::new(
                [&choice.test, &choice.body, &choice.orelse].map(|it| inner.lower(it)),
            )),
            Expr::Starred(rest) => inner.each([&*rest.value]),
            Expr::Named(named) => {
                Expression::Bind(last_name(&named.target).into(), one(&named.value))
            }
            _ => Expression::Unknown,
        }
    }

    fn each<'a>(self, expressions: impl IntoIterator<Item = &'a Expr>) -> Expression {
        let mut kept = Vec::new();
        expressions
            .into_iter()
            .for_each(|expression| keep_uses(self.lower(expression), &mut kept));
        if kept.is_empty() {
            Expression::Unknown
        } else {
            Expression::Each(kept)
        }
    }

    fn dictionary(self, dict: &ast::ExprDict) -> Expression {
        let Some(Expression::Table(keys)) = table(dict.items.iter().map(|item| item.key.as_ref()))
        else {
            return self.each(
                dict.items
                    .iter()
                    .flat_map(|item| item.key.iter().chain([&item.value])),
            );
        };
        let values: Vec<Expression> = dict
            .items
            .iter()
            .map(|item| self.outline(&item.value))
            .collect();
        match values
            .iter()
            .all(|value| matches!(value, Expression::Unknown))
        {
            true => Expression::Table(keys),
            false => Expression::Dictionary(keys.into_iter().zip(values).collect()),
        }
    }

    /// Of a dictionary's value, only its uses and where it has `None`, which marks a name as gone.
    fn outline(self, value: &Expr) -> Expression {
        let part = |it: &Expr| {
            if it.is_none_literal_expr() {
                Expression::None
            } else {
                self.each([it])
            }
        };
        match value
            .as_tuple_expr()
            .filter(|tuple| tuple.iter().any(Expr::is_none_literal_expr))
        {
            Some(tuple) if !tuple.iter().any(Expr::is_starred_expr) => {
                Expression::Tuple(tuple.iter().map(part).collect())
            }
            _ => part(value),
        }
    }

    fn call(self, call: &ast::ExprCall) -> Expression {
        let ast::Arguments { args, keywords, .. } = &call.arguments;
        let named = |keyword: &ast::Keyword| {
            (
                keyword.arg.as_deref().unwrap_or_default().into(),
                self.lower(&keyword.value),
            )
        };
        Expression::Call(Box::new(Call {
            callee: self.lower(&call.func),
            arguments: args.iter().map(|argument| self.lower(argument)).collect(),
            keywords: keywords.iter().map(named).collect(),
            is_spread: args.iter().any(Expr::is_starred_expr)
                || keywords.iter().any(|keyword| keyword.arg.is_none()),
        }))
    }

    /// Only one without spaces can be a module's name.
    fn formatted(self, text: &ast::ExprFString) -> Expression {
        let part = |element: &ast::InterpolatedStringElement| match element {
            ast::InterpolatedStringElement::Literal(literal) => (!literal.value.contains(' '))
                .then(|| Expression::Str(literal.value.as_ref().into())),
            ast::InterpolatedStringElement::Interpolation(field) => (field.format_spec.is_none()
                && field.conversion.is_none())
            .then(|| self.lower(&field.expression)),
        };
        let parts = text.value.elements().map(part).collect::<Option<_>>();
        parts
            .filter(|_| !text.value.is_implicit_concatenated())
            .map_or(Expression::Unknown, Expression::Join)
    }
}

fn keep_uses(expression: Expression, kept: &mut Vec<Expression>) {
    match expression {
        Expression::Each(parts) | Expression::Tuple(parts) | Expression::Join(parts) => {
            parts.into_iter().for_each(|part| keep_uses(part, kept))
        }
        Expression::Dictionary(entries) => entries
            .into_iter()
            .for_each(|(_, value)| keep_uses(value, kept)),
        Expression::Item(part, _)
        | Expression::Prefix(part, _)
        | Expression::Keys(part)
        | Expression::Bind(_, part) => keep_uses(*part, kept),
        Expression::Attribute(..) | Expression::Call(_) | Expression::Choice(_) => {
            kept.push(expression)
        }
        _ => {}
    }
}

fn compare(left: Expression, operator: CmpOp, right: Expression) -> Expression {
    let (comparison, is_negated) = match operator {
        CmpOp::Lt => (Comparison::Less, false),
        CmpOp::GtE => (Comparison::Less, true),
        CmpOp::LtE => (Comparison::LessOrEqual, false),
        CmpOp::Gt => (Comparison::LessOrEqual, true),
        CmpOp::Eq | CmpOp::Is => (Comparison::Equal, false),
        CmpOp::NotEq | CmpOp::IsNot => (Comparison::Equal, true),
        CmpOp::In => (Comparison::In, false),
        CmpOp::NotIn => (Comparison::In, true),
    };
    let test = Expression::Compare(Box::new([left, right]), comparison);
    if is_negated {
        Expression::Not(Box::new(test))
    } else {
        test
    }
}

/// An empty one is there to be filled, so it tells nothing.
fn table<'a>(items: impl Iterator<Item = Option<&'a Expr>>) -> Option<Expression> {
    let strings: Vec<Text> = items.map(|item| string(item?)).collect::<Option<_>>()?;
    (!strings.is_empty()).then_some(Expression::Table(strings))
}

fn string(expression: &Expr) -> Option<Text> {
    Some(expression.as_string_literal_expr()?.value.to_str())
        .filter(|text| text.len() <= LONGEST_STRING)
        .map(Into::into)
}

fn number(expression: &Expr) -> Option<i64> {
    expression
        .as_number_literal_expr()?
        .value
        .as_int()?
        .as_i64()
}

fn index(expression: &Expr) -> Option<usize> {
    number(expression)?.try_into().ok()
}
