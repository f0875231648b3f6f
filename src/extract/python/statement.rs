//! Keeps of each statement what it binds, what it imports, and where control can go.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::dynamic_features::binding_of_each_item;
use super::expression::{each, is_name, last_name, lower};
use crate::model::python::{Block, Expression, Function, Handler, Packed, Statement, Text};

/// A longer function is real work, and no helper for importing.
pub const LONGEST_FUNCTION: u32 = 12_000;
pub const TRANSPARENT_DECORATORS: [&str; 2] = ["lru_cache", "cache"];
/// Any other context manager may swallow an exception.
const TRANSPARENT_CONTEXTS: [&str; 2] = ["catch_warnings", "open"];
const MUTATORS: [&str; 10] = [
    "append",
    "extend",
    "add",
    "update",
    "insert",
    "remove",
    "pop",
    "discard",
    "setdefault",
    "clear",
];

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Module,
    Class,
    Function,
}

pub struct Lowering<'a> {
    source: &'a str,
    line_ends: Vec<usize>,
    has_lazy_annotations: bool,
    scope: Scope,
    /// Where the function starts that the one being lowered ends by returning.
    returned: Option<TextSize>,
    pub functions: Vec<Function>,
    pub hook: Option<Expression>,
}

impl<'a> Lowering<'a> {
    pub fn new(source: &'a str, body: &[Stmt]) -> Self {
        let futures = body
            .iter()
            .filter_map(Stmt::as_import_from_stmt)
            .filter(|from| from.module.as_deref() == Some("__future__"));
        Self {
            source,
            line_ends: memchr::memchr_iter(b'\n', source.as_bytes()).collect(),
            has_lazy_annotations: futures
                .flat_map(|from| &from.names)
                .any(|alias| alias.name.as_str() == "annotations"),
            scope: Scope::Module,
            returned: None,
            functions: Vec::new(),
            hook: None,
        }
    }

    pub fn line(&self, offset: TextSize) -> u32 {
        self.line_ends
            .partition_point(|end| *end < offset.to_usize()) as u32
            + 1
    }

    pub fn block(&mut self, body: &[Stmt]) -> Block {
        let mut block = Block::new();
        body.iter()
            .for_each(|statement| self.statement(statement, &mut block));
        let is_idle = |statement: &Statement| match statement {
            Statement::Evaluate(value) | Statement::Annotate(value) => {
                matches!(value, Expression::Unknown)
            }
            Statement::Assign { names, value } => {
                names.is_empty() && matches!(value, Expression::Unknown)
            }
            _ => false,
        };
        block.retain(|(_, statement)| !is_idle(statement));
        block
    }

    fn within(&mut self, scope: Scope, body: &[Stmt]) -> Block {
        let outer = std::mem::replace(&mut self.scope, scope);
        let block = self.block(body);
        self.scope = outer;
        block
    }

    fn statement(&mut self, statement: &Stmt, block: &mut Block) {
        let line = self.line(statement.start());
        let mut add = |statement| block.push((line, statement));
        let alias = |alias: &ast::Alias| alias.asname.as_deref().map(Text::from);
        match statement {
            Stmt::Import(import) => {
                let each = import.names.iter().map(|name| {
                    (
                        line,
                        Statement::Import {
                            module: name.name.as_str().into(),
                            alias: alias(name),
                        },
                    )
                });
                if import.is_lazy {
                    add(Statement::Perhaps(each.collect()))
                } else {
                    block.extend(each)
                }
            }
            Stmt::ImportFrom(from) => {
                let names = from
                    .names
                    .iter()
                    .map(|name| (name.name.as_str().into(), alias(name)))
                    .collect();
                let import = Statement::From {
                    level: from.level,
                    module: from.module.as_deref().unwrap_or_default().into(),
                    names,
                };
                add(if from.is_lazy {
                    Statement::Perhaps(vec![(line, import)])
                } else {
                    import
                });
            }
            Stmt::FunctionDef(definition) => self.define(definition).into_iter().for_each(add),
            Stmt::ClassDef(class) => {
                let bases = class
                    .bases()
                    .iter()
                    .chain(class.keywords().iter().map(|keyword| &keyword.value));
                add(Statement::Evaluate(each(
                    class
                        .decorator_list
                        .iter()
                        .map(|decorator| &decorator.expression)
                        .chain(bases),
                )));
                add(Statement::Class {
                    name: class.name.as_str().into(),
                    body: Packed::new(&self.within(Scope::Class, &class.body)),
                });
            }
            Stmt::Assign(ast::StmtAssign { targets, value, .. }) => {
                if self.scope == Scope::Module && is_name(&targets[0], "__getattr__") {
                    // Which of two is in force is not known.
                    self.hook = Some(if self.hook.is_none() {
                        lower(value)
                    } else {
                        Expression::Unknown
                    });
                }
                add(Statement::Evaluate(each(targets.iter().filter_map(holder))));
                add(assign(targets, lower(value)));
            }
            Stmt::AnnAssign(assignment) => {
                add(self.annotate([&*assignment.annotation], Scope::Function));
                // Without a value, it tells of a name that something else sets.
                let value = assignment.value.as_deref().map(lower).unwrap_or_default();
                add(assign(std::slice::from_ref(&assignment.target), value));
            }
            Stmt::AugAssign(assignment) => {
                let sum =
                    || Expression::Join(vec![lower(&assignment.target), lower(&assignment.value)]);
                let value = if assignment.op == ast::Operator::Add {
                    sum()
                } else {
                    each([&*assignment.value])
                };
                add(assign(std::slice::from_ref(&assignment.target), value));
            }
            Stmt::TypeAlias(alias) => add(forget(&alias.name)),
            Stmt::Expr(expression) => {
                let method = expression
                    .value
                    .as_call_expr()
                    .and_then(|call| call.func.as_attribute_expr());
                add(Statement::Evaluate(if expression.value.is_name_expr() {
                    lower(&expression.value)
                } else {
                    each([&*expression.value])
                }));
                let changed = method
                    .filter(|method| MUTATORS.contains(&method.attr.as_str()))
                    .and_then(|method| method.value.as_name_expr());
                changed
                    .into_iter()
                    .for_each(|name| add(Statement::Change(name.id.as_str().into())));
            }
            Stmt::If(branches) => {
                add(forget_assigned_in_tests(branches));
                add(self.branch(branches));
            }
            Stmt::Assert(assertion) => {
                let failure = vec![(line, Statement::Raise("AssertionError".into()))];
                add(Statement::If(vec![(
                    Expression::Not(Box::new(lower(&assertion.test))),
                    failure,
                )]));
            }
            Stmt::Try(attempt) => {
                let handlers = attempt
                    .handlers
                    .iter()
                    .filter_map(|it| it.as_except_handler())
                    .map(|it| self.handler(it))
                    .collect();
                add(Statement::Try {
                    body: self.block(&attempt.body),
                    handlers,
                    otherwise: self.block(&attempt.orelse),
                });
                block.extend(self.block(&attempt.finalbody));
            }
            Stmt::With(with) => {
                add(Statement::Evaluate(each(
                    with.items.iter().map(|item| &item.context_expr),
                )));
                with.items
                    .iter()
                    .filter_map(|item| item.optional_vars.as_deref())
                    .for_each(|target| add(forget(target)));
                match with
                    .items
                    .iter()
                    .all(|item| TRANSPARENT_CONTEXTS.contains(&last_name(&item.context_expr)))
                {
                    true => block.extend(self.block(&with.body)),
                    false => add(Statement::Perhaps(self.block(&with.body))),
                }
            }
            Stmt::For(repeat) => {
                add(Statement::Evaluate(each([&*repeat.iter])));
                if self.scope == Scope::Module && binding_of_each_item(repeat).is_some() {
                    add(Statement::BindEach(lower(&repeat.iter)));
                }
                add(forget(&repeat.target));
                [&repeat.body, &repeat.orelse]
                    .into_iter()
                    .for_each(|body| add(Statement::Perhaps(self.block(body))));
            }
            Stmt::While(repeat) => [&repeat.body, &repeat.orelse]
                .into_iter()
                .for_each(|body| add(Statement::Perhaps(self.block(body)))),
            Stmt::Match(choice) => choice
                .cases
                .iter()
                .for_each(|case| add(Statement::Perhaps(self.block(&case.body)))),
            Stmt::Return(result) => add(Statement::Return(
                result.value.as_deref().map_or(Expression::None, lower),
            )),
            Stmt::Raise(raise) => add(Statement::Raise(
                raise
                    .exc
                    .as_deref()
                    .map(last_name)
                    .unwrap_or_default()
                    .into(),
            )),
            _ => {}
        }
    }

    /// `lazy_in` is the scope in which Python never evaluates these.
    fn annotate<'e>(
        &self,
        annotations: impl IntoIterator<Item = &'e Expr>,
        lazy_in: Scope,
    ) -> Statement {
        Statement::Annotate(each(
            annotations
                .into_iter()
                .filter(|_| !self.has_lazy_annotations && self.scope != lazy_in),
        ))
    }

    fn define(&mut self, definition: &ast::StmtFunctionDef) -> Vec<Statement> {
        let (parameters, decorators) = (
            &definition.parameters,
            definition
                .decorator_list
                .iter()
                .map(|decorator| &decorator.expression),
        );
        let defaults = parameters
            .iter_non_variadic_params()
            .filter_map(|parameter| parameter.default.as_deref());
        let annotations = parameters
            .iter()
            .filter_map(|parameter| parameter.annotation())
            .chain(definition.returns.as_deref());
        let mut statements = vec![
            Statement::Evaluate(each(decorators.clone().chain(defaults))),
            self.annotate(annotations, Scope::Function),
        ];
        let is_followed = (self.scope == Scope::Module
            || self.returned == Some(definition.start()))
            && !definition.is_async
            && definition.range.len().to_u32() <= LONGEST_FUNCTION
            && decorators
                .clone()
                .all(|decorator| TRANSPARENT_DECORATORS.contains(&last_name(decorator)))
            && !self.source[definition.range].contains("yield");
        if is_followed {
            let with_default = |parameter: &ast::ParameterWithDefault| {
                let default = parameter
                    .default
                    .as_deref()
                    .filter(|default| default.is_literal_expr());
                (
                    parameter.name().as_str().into(),
                    default.map(lower).unwrap_or_default(),
                )
            };
            let rest = parameters
                .vararg
                .iter()
                .chain(&parameters.kwarg)
                .map(|parameter| (parameter.name.as_str().into(), Expression::Unknown));
            let all = parameters
                .iter_non_variadic_params()
                .map(with_default)
                .chain(rest)
                .collect();
            self.returned = returned_function(&definition.body);
            let body = self.within(Scope::Function, &definition.body);
            self.functions.push(Function::new(
                all,
                parameters.posonlyargs.len() + parameters.args.len(),
                &body,
            ));
        }
        let function = is_followed.then(|| self.functions.len() - 1);
        statements.extend((self.scope != Scope::Class).then(|| Statement::Define {
            name: definition.name.as_str().into(),
            function,
        }));
        statements
    }

    fn branch(&mut self, first: &ast::StmtIf) -> Statement {
        let mut branches = Vec::new();
        let others = first
            .elif_else_clauses
            .iter()
            .map(|clause| (clause.test.as_ref(), &clause.body));
        for (test, body) in [(Some(&*first.test), &first.body)]
            .into_iter()
            .chain(others)
        {
            branches.push((test.map_or(Expression::Bool(true), lower), self.block(body)));
        }
        let is_for_checkers = |test: &Expr| last_name(test) == "TYPE_CHECKING";
        match &*first.test {
            test if is_for_checkers(test)
                || test
                    .as_bool_op_expr()
                    .is_some_and(|any| any.op.is_or() && is_for_checkers(&any.values[0])) =>
            {
                let typed = branches.remove(0).1;
                Statement::TypeChecking {
                    typed,
                    otherwise: vec![(0, Statement::If(branches))],
                }
            }
            _ => Statement::If(branches),
        }
    }

    fn handler(&mut self, handler: &ast::ExceptHandlerExceptHandler) -> Handler {
        let exceptions = match handler.type_.as_deref() {
            None => vec!["BaseException".into()],
            Some(Expr::Tuple(several)) => several
                .elts
                .iter()
                .map(|one| last_name(one).into())
                .collect(),
            Some(one) => vec![last_name(one).into()],
        };
        Handler {
            exceptions,
            body: self.block(&handler.body),
        }
    }
}

/// One that is defined just before it is returned has seen all that its maker binds.
fn returned_function(body: &[Stmt]) -> Option<TextSize> {
    let [.., Stmt::FunctionDef(inner), Stmt::Return(result)] = body else {
        return None;
    };
    is_name(result.value.as_deref()?, &inner.name).then(|| inner.start())
}

/// Not every test, or part of one, is evaluated.
fn forget_assigned_in_tests(first: &ast::StmtIf) -> Statement {
    let mut names = Vec::new();
    for test in [&*first.test].into_iter().chain(
        first
            .elif_else_clauses
            .iter()
            .filter_map(|it| it.test.as_ref()),
    ) {
        any_over_expr(test, |part: &Expr| {
            part.as_named_expr()
                .inspect(|named| names_in(&named.target, &mut names));
            false
        });
    }
    Statement::Assign {
        names,
        value: Expression::Unknown,
    }
}

fn assign(targets: &[Expr], value: Expression) -> Statement {
    let plain = |targets: &[Expr]| {
        targets
            .iter()
            .map(|target| Some(target.as_name_expr()?.id.as_str().into()))
            .collect::<Option<Vec<Text>>>()
    };
    match (plain(targets), targets) {
        (Some(names), _) => Statement::Assign { names, value },
        (None, [Expr::Tuple(tuple)]) if plain(&tuple.elts).is_some() => Statement::Unpack {
            names: plain(&tuple.elts).unwrap_or_default(),
            value,
        },
        (None, [Expr::Subscript(item)]) if item.value.is_name_expr() => Statement::If(vec![(
            Expression::Each(vec![value]),
            vec![(0, Statement::Change(last_name(&item.value).into()))],
        )]),
        (None, _) => {
            let mut names = Vec::new();
            targets
                .iter()
                .for_each(|target| names_in(target, &mut names));
            Statement::Assign {
                names,
                value: Expression::Each(vec![value]),
            }
        }
    }
}

/// The `a.b` of `a.b.c = 1` and of `a.b[c] = 1`, which must be there already.
fn holder(target: &Expr) -> Option<&Expr> {
    match target {
        Expr::Attribute(ast::ExprAttribute { value, .. })
        | Expr::Subscript(ast::ExprSubscript { value, .. }) => Some(value),
        _ => None,
    }
}

fn names_in(target: &Expr, names: &mut Vec<Text>) {
    match target {
        Expr::Name(name) => names.push(name.id.as_str().into()),
        Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
            elts.iter().for_each(|part| names_in(part, names))
        }
        Expr::Starred(rest) => names_in(&rest.value, names),
        _ => {}
    }
}

fn forget(target: &Expr) -> Statement {
    let mut names = Vec::new();
    names_in(target, &mut names);
    Statement::Assign {
        names,
        value: Expression::Unknown,
    }
}
