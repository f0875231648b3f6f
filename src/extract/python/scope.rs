//! Which names a piece of code binds.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{ExceptHandler, Expr, Pattern, Stmt};

use crate::base::text;
use crate::model::python::Text;

/// What one function's body does in its own scope, apart from the functions and classes in it.
#[derive(Default)]
pub struct Scope<'a> {
    bound: BTreeSet<&'a str>,
    /// By `global` or `nonlocal`.
    of_others: BTreeSet<&'a str>,
    pub has_yield: bool,
    /// Inside a comprehension, only `:=` binds a name of the function's.
    comprehensions: usize,
}

impl<'a> Scope<'a> {
    pub fn of_body(body: &'a [Stmt]) -> Self {
        let mut scope = Self::default();
        scope.visit_body(body);
        scope
    }

    pub fn names(&self) -> Vec<Text> {
        let own = self.bound.difference(&self.of_others);
        own.map(|name| Text::from(*name)).collect()
    }
}

/// Those that an assignment's target binds, or any `:=` in an expression.
pub fn bound_by(expression: &Expr) -> Vec<Text> {
    let mut scope = Scope::default();
    scope.visit_expr(expression);
    scope.names()
}

pub fn captured_by(pattern: &Pattern) -> Vec<Text> {
    let mut scope = Scope::default();
    scope.visit_pattern(pattern);
    scope.names()
}

impl<'a> Visitor<'a> for Scope<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.bound.extend([function.name.as_str()]),
            Stmt::ClassDef(class) => self.bound.extend([class.name.as_str()]),
            Stmt::Import(ruff_python_ast::StmtImport { names, .. })
            | Stmt::ImportFrom(ruff_python_ast::StmtImportFrom { names, .. }) => {
                for alias in names {
                    let name = alias.asname.as_ref().unwrap_or(&alias.name);
                    self.bound.insert(text::stem(name));
                }
            }
            Stmt::Global(ruff_python_ast::StmtGlobal { names, .. })
            | Stmt::Nonlocal(ruff_python_ast::StmtNonlocal { names, .. }) => {
                self.of_others.extend(names.iter().map(|it| it.as_str()));
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_store() && self.comprehensions == 0 => {
                self.bound.insert(&name.id);
            }
            Expr::Named(named) => {
                let target = named.target.as_name_expr();
                self.bound.extend(target.map(|name| name.id.as_str()));
                self.visit_expr(&named.value);
            }
            Expr::Lambda(_) => {}
            Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_) => {
                self.comprehensions += 1;
                visitor::walk_expr(self, expression);
                self.comprehensions -= 1;
            }
            _ => {
                self.has_yield |= matches!(expression, Expr::Yield(_) | Expr::YieldFrom(_));
                visitor::walk_expr(self, expression);
            }
        }
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(own) = handler;
        self.bound.extend(own.name.as_deref());
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.bound.extend(match pattern {
            Pattern::MatchAs(capture) => capture.name.as_deref(),
            Pattern::MatchStar(rest) => rest.name.as_deref(),
            Pattern::MatchMapping(mapping) => mapping.rest.as_deref(),
            _ => None,
        });
        visitor::walk_pattern(self, pattern);
    }
}
