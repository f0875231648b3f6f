//! Whether a function passes its arguments on as it got them.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};

use super::expression::{is_name, last_name};
use crate::model::python::AsDecorator;

/// Methods of a dictionary that take nothing out of it.
const HARMLESS_METHODS: [&str; 7] = [
    "get",
    "items",
    "keys",
    "values",
    "copy",
    "setdefault",
    "update",
];
/// A decorator may set these, and change no argument or member.
const LABELS: [&str; 7] = [
    "__doc__",
    "__name__",
    "__qualname__",
    "__module__",
    "__signature__",
    "__annotations__",
    "__deprecated__",
];

/// Whether every keyword that comes in `**kwargs` stays there.
pub fn keeps_keywords(function: &ast::StmtFunctionDef) -> bool {
    let Some(keywords) = &function.parameters.kwarg else {
        return false;
    };
    let mut finder = OtherUse {
        name: &keywords.name,
        is_found: false,
    };
    finder.visit_body(&function.body);
    !finder.is_found
}

/// Finds a use of a dictionary that may take something out of it.
struct OtherUse<'a> {
    name: &'a str,
    is_found: bool,
}

impl<'a> Visitor<'a> for OtherUse<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) => self.is_found |= name.id == self.name,
            Expr::Attribute(method)
                if is_name(&method.value, self.name)
                    && HARMLESS_METHODS.contains(&method.attr.as_str()) => {}
            Expr::Subscript(item) if is_name(&item.value, self.name) && !item.ctx.is_del() => {}
            Expr::Compare(test) if test.comparators.iter().all(|it| is_name(it, self.name)) => {}
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_keyword(&mut self, keyword: &'a ast::Keyword) {
        if keyword.arg.is_some() || !is_name(&keyword.value, self.name) {
            self.visit_expr(&keyword.value);
        }
    }
}

pub fn as_decorator(function: &ast::StmtFunctionDef) -> AsDecorator {
    let body = Body::of(function);
    let makes_one = |result: &&Expr| body.inner(result).is_some_and(is_transparent);
    AsDecorator {
        is_transparent: is_transparent(function),
        makes_transparent: !body.results.is_empty() && body.results.iter().all(makes_one),
    }
}

/// It returns what it is given, or a wrapper that calls that with the very arguments that it gets.
fn is_transparent(decorator: &ast::StmtFunctionDef) -> bool {
    let Some(given) = decorator.parameters.iter_non_variadic_params().next() else {
        return false;
    };
    let given = given.name().as_str();
    let body = Body::of(decorator);
    let is_as_given = |result: &&Expr| {
        is_name(result, given) || body.inner(result).is_some_and(|it| forwards_to(it, given))
    };
    !body.results.is_empty() && body.results.iter().all(is_as_given) && !body.changes(given)
}

fn forwards_to(wrapper: &ast::StmtFunctionDef, wrapped: &str) -> bool {
    let parameters = &wrapper.parameters;
    let (Some(more), Some(keywords)) = (&parameters.vararg, &parameters.kwarg) else {
        return false;
    };
    let body = Body::of(wrapper);
    let is_exact = |call: &&ast::ExprCall| {
        let named = parameters.iter_non_variadic_params();
        let (Some((last, leading)), [spread]) =
            (call.arguments.args.split_last(), &*call.arguments.keywords)
        else {
            return false;
        };
        leading.len() == named.count()
            && last
                .as_starred_expr()
                .is_some_and(|it| is_name(&it.value, &more.name))
            && spread.arg.is_none()
            && is_name(&spread.value, &keywords.name)
    };
    let mut calls = body
        .calls
        .iter()
        .copied()
        .filter(|it| is_name(&it.func, wrapped))
        .peekable();
    parameters.kwonlyargs.is_empty()
        && calls.peek().is_some()
        && calls.all(|call| is_exact(&call))
        && keeps_keywords(wrapper)
        && !body.changes(&more.name)
        && !body.changes(&keywords.name)
        && !body.handles_type_errors
}

/// What a function does, apart from the functions in it.
#[derive(Default)]
struct Body<'a> {
    results: Vec<&'a Expr>,
    functions: Vec<&'a ast::StmtFunctionDef>,
    calls: Vec<&'a ast::ExprCall>,
    /// Names that it binds again, or on which it sets more than a label.
    changed: Vec<&'a str>,
    handles_type_errors: bool,
}

impl<'a> Body<'a> {
    fn of(function: &'a ast::StmtFunctionDef) -> Self {
        let mut body = Self::default();
        body.visit_body(&function.body);
        body
    }

    /// The function in it that a result names, also as `cast(T, name)`.
    fn inner(&self, result: &Expr) -> Option<&'a ast::StmtFunctionDef> {
        let result = match result.as_call_expr() {
            Some(call) if last_name(&call.func) == "cast" => call.arguments.args.last()?,
            _ => result,
        };
        let mut named = self.functions.iter().filter(|it| is_name(result, &it.name));
        let only = named.next().filter(|_| named.next().is_none())?;
        let mut decorators = only.decorator_list.iter();
        decorators
            .all(|it| last_name(&it.expression) == "wraps")
            .then_some(only)
    }

    fn changes(&self, name: &str) -> bool {
        self.changed.contains(&name)
    }
}

impl<'a> Visitor<'a> for Body<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => return self.functions.push(function),
            Stmt::ClassDef(_) => return,
            Stmt::Return(result) => self.results.extend(result.value.as_deref()),
            Stmt::Try(attempt) => {
                let handlers = attempt
                    .handlers
                    .iter()
                    .filter_map(|it| it.as_except_handler());
                for caught in handlers.map(|handler| handler.type_.as_deref()) {
                    let name = caught.map_or("", last_name);
                    self.handles_type_errors |= ["", "TypeError", "Exception"].contains(&name);
                }
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let changed = match expression {
            Expr::Name(name) if name.ctx.is_store() => Some(expression),
            Expr::Attribute(set) if set.ctx.is_store() && !LABELS.contains(&set.attr.as_str()) => {
                let is_private_note = set.attr.starts_with('_') && !set.attr.ends_with("__");
                (!is_private_note).then_some(&*set.value)
            }
            Expr::Subscript(item) if item.ctx.is_store() => Some(&*item.value),
            Expr::Call(call) => {
                self.calls.push(call);
                call.arguments
                    .args
                    .first()
                    .filter(|_| is_name(&call.func, "setattr"))
            }
            _ => None,
        };
        let name = changed.and_then(Expr::as_name_expr);
        self.changed.extend(name.map(|name| name.id.as_str()));
        visitor::walk_expr(self, expression);
    }
}
