//! Whether a file can do without a module that it imports.

use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::{BoolOp, CmpOp, ExceptHandler, Expr, PySourceType, Stmt};

use super::dynamic_features;
use super::expression::last_name;
use crate::model::python::ImportUse;

/// How a file imports the top-level `module`, in its functions too.
pub fn import_use(bytes: &[u8], module: &str) -> ImportUse {
    if memchr::memmem::find(bytes, module.as_bytes()).is_none() {
        return ImportUse::Never;
    }
    let source = String::from_utf8_lossy(bytes);
    let parsed = ruff_python_parser::parse_unchecked_source(&source, PySourceType::Python);
    if dynamic_features::find(parsed.suite()).is_none() {
        // It is nested too deeply to visit, or to free.
        std::mem::forget(parsed);
        return ImportUse::Unguarded;
    }
    let mut finder = Finder {
        module,
        here: ImportUse::Unguarded,
        is_in_function: false,
        found: ImportUse::Never,
    };
    finder.visit_body(parsed.suite());
    finder.found
}

struct Finder<'a> {
    module: &'a str,
    /// What an import would be at the statement that is being visited.
    here: ImportUse,
    is_in_function: bool,
    found: ImportUse,
}

impl Finder<'_> {
    fn note(&mut self, imported: &str) {
        if imported.split('.').next() == Some(self.module) {
            self.found = self.found.max(self.here);
        }
    }

    fn visit_as(&mut self, here: ImportUse, body: &[Stmt]) {
        let outer = std::mem::replace(&mut self.here, here);
        self.visit_body(body);
        self.here = outer;
    }
}

impl<'a> StatementVisitor<'a> for Finder<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    self.note(&alias.name);
                }
            }
            Stmt::ImportFrom(import) => {
                if let (0, Some(module)) = (import.level, &import.module) {
                    self.note(module);
                }
            }
            // Its body runs later, outside any `try` that is around its definition.
            Stmt::FunctionDef(function) => {
                let outer = std::mem::replace(&mut self.is_in_function, true);
                self.visit_as(ImportUse::Unguarded, &function.body);
                self.is_in_function = outer;
            }
            Stmt::Try(attempt) => {
                let mut inside = guard_of(&attempt.handlers).min(self.here);
                // A function that answers "this back end is not installed" shows neither a need nor a fallback.
                if self.is_in_function
                    && inside == ImportUse::Unguarded
                    && handler_of(&attempt.handlers, "ImportError").is_some()
                {
                    inside = ImportUse::Never;
                }
                self.visit_as(inside, &attempt.body);
                // The `else` runs only after the imports have worked.
                self.visit_as(inside, &attempt.orelse);
                for handler in &attempt.handlers {
                    self.visit_except_handler(handler);
                }
                self.visit_body(&attempt.finalbody);
            }
            // At a module's top level such a test does not help: the package is installed, so the import runs.
            Stmt::If(branch)
                if self.is_in_function && tests_availability(&branch.test, self.module) =>
            {
                self.visit_as(ImportUse::Guarded, &branch.body);
                for clause in &branch.elif_else_clauses {
                    self.visit_elif_else_clause(clause);
                }
            }
            _ => statement_visitor::walk_stmt(self, statement),
        }
    }
}

/// Such as `is_cupy_available()` or `importlib.util.find_spec("cupy") is not None`.
fn tests_availability(test: &Expr, module: &str) -> bool {
    match test {
        Expr::Call(call) => {
            let name = last_name(&call.func);
            let mut arguments = call.arguments.args.iter();
            let is_passed = arguments.any(|it| {
                it.as_string_literal_expr()
                    .is_some_and(|text| text.value.to_str() == module)
            });
            let asks = name == "find_spec" || name.ends_with("_available");
            asks && (is_passed || name.contains(module))
        }
        Expr::Compare(compared) => {
            compared.ops.first() == Some(&CmpOp::IsNot)
                && tests_availability(&compared.left, module)
        }
        Expr::BoolOp(both) => {
            both.op == BoolOp::And && both.values.iter().any(|it| tests_availability(it, module))
        }
        _ => false,
    }
}

/// A module that does not load raises a plain `ImportError`, so catching `ModuleNotFoundError` is no guard.
fn guard_of(handlers: &[ExceptHandler]) -> ImportUse {
    if !survives(handlers, "ImportError") {
        ImportUse::Unguarded
    } else if survives(handlers, "OSError") {
        ImportUse::Guarded
    } else {
        ImportUse::GuardedAgainstImportError
    }
}

fn survives(handlers: &[ExceptHandler], error: &str) -> bool {
    handler_of(handlers, error).is_some_and(|body| !body.iter().any(Stmt::is_raise_stmt))
}

fn handler_of<'a>(handlers: &'a [ExceptHandler], error: &str) -> Option<&'a [Stmt]> {
    for ExceptHandler::ExceptHandler(handler) in handlers {
        let caught = handler.type_.as_deref();
        if caught.is_none_or(|caught| covers(caught, error)) {
            return Some(&handler.body);
        }
    }
    None
}

fn covers(caught: &Expr, error: &str) -> bool {
    match caught {
        Expr::Tuple(several) => several.iter().any(|one| covers(one, error)),
        _ => [error, "Exception", "BaseException"].contains(&last_name(caught)),
    }
}
