//! Keeps of an expression what it uses, and what a condition could turn on.

use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Operator, UnaryOp};
use ruff_text_size::{Ranged, TextSize};

use super::scope::bound_by;
use crate::model::python::{Call, Comparison, Detail, Expression, Text};

const DEEPEST: usize = 48;
/// A longer string is neither a name nor a version.
const LONGEST_STRING: usize = 120;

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

pub struct LineIndex {
    ends: Vec<usize>,
}

impl LineIndex {
    pub fn new(source: &str) -> Self {
        Self {
            ends: memchr::memchr_iter(b'\n', source.as_bytes()).collect(),
        }
    }

    pub fn at(&self, offset: TextSize) -> u32 {
        self.ends.partition_point(|end| *end < offset.to_usize()) as u32 + 1
    }
}

#[derive(Clone, Copy)]
pub struct Lowerer<'a> {
    lines: &'a LineIndex,
    detail: Detail,
    depth: usize,
}

impl<'a> Lowerer<'a> {
    pub fn new(lines: &'a LineIndex, detail: Detail) -> Self {
        Self {
            lines,
            detail,
            depth: 0,
        }
    }

    pub fn lower(self, expression: &Expr) -> Expression {
        if self.depth > DEEPEST {
            return Expression::Unknown;
        }
        let inner = Self {
            depth: self.depth + 1,
            ..self
        };
        match expression {
            Expr::NoneLiteral(_) => Expression::None,
            Expr::BooleanLiteral(literal) => Expression::Bool(literal.value),
            Expr::NumberLiteral(_) => number(expression).map_or(Expression::Data, Expression::Int),
            Expr::StringLiteral(_) => string(expression).map_or(Expression::Data, Expression::Str),
            _ if !expression.is_call_expr() && last_name(expression) == "TYPE_CHECKING" => {
                Expression::Bool(false)
            }
            Expr::Name(name) => Expression::Name(name.id.as_str().into()),
            Expr::Attribute(attribute) => Expression::Attribute(
                inner.boxed(&attribute.value),
                attribute.attr.as_str().into(),
            ),
            Expr::Call(call) => inner.call(call),
            Expr::Tuple(tuple) if tuple.len() <= 4 && !tuple.iter().any(Expr::is_starred_expr) => {
                Expression::Tuple(inner.all(&tuple.elts))
            }
            Expr::Tuple(ast::ExprTuple { elts, .. })
            | Expr::List(ast::ExprList { elts, .. })
            | Expr::Set(ast::ExprSet { elts, .. }) => {
                table(elts.iter().map(Some)).unwrap_or_else(|| inner.each(elts))
            }
            Expr::Dict(dict) => inner.dictionary(dict),
            Expr::DictComp(made) => inner.dictionary_comprehension(made),
            Expr::ListComp(ast::ExprListComp {
                elt, generators, ..
            })
            | Expr::SetComp(ast::ExprSetComp {
                elt, generators, ..
            })
            | Expr::Generator(ast::ExprGenerator {
                elt, generators, ..
            }) => inner.comprehension(generators, &[elt]),
            Expr::Lambda(lambda) if self.detail == Detail::Whole => {
                let parameters = lambda.parameters.iter().flat_map(|all| all.iter());
                let names = parameters.map(|it| it.name().as_str().into()).collect();
                Expression::Scoped(names, Box::new(inner.each([&*lambda.body])))
            }
            Expr::Subscript(subscript) => inner.subscript(subscript),
            Expr::BinOp(sum) if sum.op == Operator::Add => {
                Expression::Add(Box::new([inner.lower(&sum.left), inner.lower(&sum.right)]))
            }
            Expr::BinOp(operation) => inner.each([&*operation.left, &operation.right]),
            Expr::FString(text) => inner.formatted(text),
            Expr::UnaryOp(operation) if operation.op == UnaryOp::Not => {
                Expression::Not(inner.boxed(&operation.operand))
            }
            Expr::BoolOp(operation) if operation.op == BoolOp::And => {
                Expression::And(inner.all(&operation.values))
            }
            Expr::BoolOp(operation) => Expression::Or(inner.all(&operation.values)),
            Expr::Compare(chain) => inner.comparisons(chain),
            Expr::If(choice) => Expression::Choice(Box::new(
                [&choice.test, &choice.body, &choice.orelse].map(|it| inner.lower(it)),
            )),
            Expr::Named(named) => {
                Expression::Bind(last_name(&named.target).into(), inner.boxed(&named.value))
            }
            Expr::UnaryOp(ast::ExprUnaryOp { operand: value, .. })
            | Expr::Starred(ast::ExprStarred { value, .. })
            | Expr::Await(ast::ExprAwait { value, .. })
            | Expr::YieldFrom(ast::ExprYieldFrom { value, .. }) => inner.each([&**value]),
            Expr::Yield(given) => inner.each(given.value.as_deref()),
            Expr::Slice(slice) => {
                let bounds = [&slice.lower, &slice.upper, &slice.step];
                inner.each(bounds.into_iter().filter_map(|it| it.as_deref()))
            }
            _ => Expression::Data,
        }
    }

    /// For expressions whose values do not matter.
    pub fn each<'e>(self, expressions: impl IntoIterator<Item = &'e Expr>) -> Expression {
        self.uses(expressions, self.detail == Detail::Whole)
    }

    /// The same, where even an outline keeps a bare name, which an `import *` may have failed to bring.
    pub fn each_with_names<'e>(
        self,
        expressions: impl IntoIterator<Item = &'e Expr>,
    ) -> Expression {
        self.uses(expressions, true)
    }

    fn uses<'e>(self, all: impl IntoIterator<Item = &'e Expr>, with_names: bool) -> Expression {
        let mut kept = Vec::new();
        for expression in all {
            keep_uses(self.lower(expression), with_names, &mut kept);
        }
        if kept.is_empty() {
            Expression::Data
        } else {
            Expression::Each(kept)
        }
    }

    /// Only a name, or a name with attributes.
    pub fn dotted(self, expression: &Expr) -> Expression {
        let mut root = expression;
        while let Expr::Attribute(attribute) = root {
            root = &attribute.value;
        }
        if root.is_name_expr() {
            self.lower(expression)
        } else {
            Expression::Unknown
        }
    }

    /// For an annotation that names one class, perhaps in quotes.
    pub fn class_named_by(self, annotation: Option<&Expr>) -> Expression {
        let Some(annotation) = annotation else {
            return Expression::Unknown;
        };
        let Some(quoted) = string(annotation) else {
            return self.dotted(annotation);
        };
        if !quoted
            .chars()
            .all(|c| c.is_alphanumeric() || "._".contains(c))
        {
            return Expression::Unknown;
        }
        let mut parts = quoted.split('.');
        let root = Expression::Name(parts.next().unwrap_or_default().into());
        parts.fold(root, |object, name| {
            Expression::Attribute(Box::new(object), name.into())
        })
    }

    fn boxed(self, expression: &Expr) -> Box<Expression> {
        Box::new(self.lower(expression))
    }

    fn all(self, expressions: &[Expr]) -> Vec<Expression> {
        expressions.iter().map(|it| self.lower(it)).collect()
    }

    fn subscript(self, subscript: &ast::ExprSubscript) -> Expression {
        let ast::ExprSubscript { value, slice, .. } = subscript;
        if value.is_name_expr() && slice.is_name_expr() {
            return Expression::Entry(Box::new([self.lower(value), self.lower(slice)]));
        }
        if let Some(at) = index(slice) {
            return Expression::Item(self.boxed(value), at);
        }
        if let Expr::Slice(range) = &**slice
            && range.lower.is_none()
            && range.step.is_none()
            && let Some(end) = range.upper.as_deref().and_then(index)
        {
            return Expression::Prefix(self.boxed(value), end);
        }
        self.each([&**value, slice])
    }

    fn comparisons(self, chain: &ast::ExprCompare) -> Expression {
        let lefts = [&*chain.left].into_iter().chain(&chain.comparators);
        let mut links = Vec::new();
        for ((left, operator), right) in lefts.zip(&chain.ops).zip(&chain.comparators) {
            links.push(compare(self.lower(left), *operator, self.lower(right)));
        }
        Expression::And(links)
    }

    /// Python evaluates the first iterable at once, and all else in a scope of its own.
    fn comprehension(self, generators: &[ast::Comprehension], results: &[&Expr]) -> Expression {
        let Some((first, later)) = generators.split_first() else {
            return Expression::Data;
        };
        let mut parts = vec![self.lower(&first.iter)];
        let conditions = generators.iter().flat_map(|it| &it.ifs);
        for part in conditions.clone().chain(results.iter().copied()) {
            let names = bound_by(part).into_iter();
            parts.extend(names.map(|name| Expression::Bind(name, Box::new(Expression::Data))));
        }
        if self.detail == Detail::Whole {
            let mut steps = Vec::from_iter(conditions.map(|it| self.lower(it)));
            steps.push(
                self.each(
                    later
                        .iter()
                        .map(|it| &it.iter)
                        .chain(results.iter().copied()),
                ),
            );
            let names = generators.iter().flat_map(|it| bound_by(&it.target));
            parts.push(Expression::Scoped(
                names.collect(),
                Box::new(Expression::And(steps)),
            ));
        }
        Expression::Each(parts)
    }

    fn dictionary_comprehension(self, made: &ast::ExprDictComp) -> Expression {
        let key = made.key.as_deref();
        if self.detail == Detail::Outline
            && let [each] = &made.generators[..]
            && each.ifs.is_empty()
            && key
                .and_then(Expr::as_name_expr)
                .is_some_and(|key| is_name(&each.target, &key.id))
        {
            return Expression::Keys(self.boxed(&each.iter));
        }
        let results = Vec::from_iter(key.into_iter().chain([&*made.value]));
        self.comprehension(&made.generators, &results)
    }

    fn dictionary(self, dict: &ast::ExprDict) -> Expression {
        let keys = table(dict.items.iter().map(|item| item.key.as_ref()));
        let Some(Expression::Table(keys)) = keys else {
            let items = dict.items.iter();
            return self.each(items.flat_map(|item| item.key.iter().chain([&item.value])));
        };
        let values = Vec::from_iter(dict.items.iter().map(|item| self.entry(&item.value)));
        if values.iter().all(|value| matches!(value, Expression::Data)) {
            Expression::Table(keys)
        } else {
            Expression::Dictionary(keys.into_iter().zip(values).collect())
        }
    }

    /// Of a dictionary's value, only its uses and where it has `None`, which marks a name as gone.
    fn entry(self, value: &Expr) -> Expression {
        let part = |it: &Expr| {
            if it.is_none_literal_expr() {
                Expression::None
            } else {
                self.each([it])
            }
        };
        match value.as_tuple_expr() {
            Some(tuple)
                if tuple.iter().any(Expr::is_none_literal_expr)
                    && !tuple.iter().any(Expr::is_starred_expr) =>
            {
                Expression::Tuple(tuple.iter().map(part).collect())
            }
            _ => part(value),
        }
    }

    fn call(self, call: &ast::ExprCall) -> Expression {
        let ast::Arguments { args, keywords, .. } = &call.arguments;
        let plain = args.iter().take_while(|it| !it.is_starred_expr()).count();
        let mut lowered = Call {
            line: self.lines.at(call.arguments.start()),
            callee: self.lower(&call.func),
            arguments: self.all(&args[..plain]),
            keywords: Vec::new(),
            more_arguments: self.all(&args[plain..]),
            more_keywords: Vec::new(),
        };
        for keyword in keywords {
            let value = self.lower(&keyword.value);
            match &keyword.arg {
                Some(name) => lowered.keywords.push((name.as_str().into(), value)),
                None => lowered.more_keywords.push(value),
            }
        }
        Expression::Call(Box::new(lowered))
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
        if !text.value.is_implicit_concatenated()
            && let Some(parts) = text.value.elements().map(part).collect::<Option<_>>()
        {
            return Expression::Join(parts);
        }
        let fields = text.value.elements().filter_map(|it| it.as_interpolation());
        self.each(fields.map(|field| &*field.expression))
    }
}

fn keep_uses(expression: Expression, with_names: bool, kept: &mut Vec<Expression>) {
    let parts = match expression {
        Expression::Each(parts) | Expression::Tuple(parts) | Expression::Join(parts) => parts,
        Expression::Dictionary(entries) => entries.into_iter().map(|(_, value)| value).collect(),
        Expression::Add(parts) | Expression::Entry(parts) | Expression::Compare(parts, _) => {
            Vec::from(*parts)
        }
        Expression::Item(part, _)
        | Expression::Prefix(part, _)
        | Expression::Keys(part)
        | Expression::Not(part) => vec![*part],
        Expression::Name(_) if !with_names => return,
        Expression::Name(_)
        | Expression::Attribute(..)
        | Expression::Call(_)
        | Expression::Choice(_)
        | Expression::Bind(..)
        | Expression::And(_)
        | Expression::Or(_)
        | Expression::Scoped(..) => return kept.push(expression),
        Expression::Unknown
        | Expression::Data
        | Expression::None
        | Expression::Bool(_)
        | Expression::Int(_)
        | Expression::Str(_)
        | Expression::Table(_) => return,
    };
    for part in parts {
        keep_uses(part, with_names, kept);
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
