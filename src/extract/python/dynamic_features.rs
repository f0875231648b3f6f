//! Looks through all of a module, its functions too, for ways in which it makes names at run time.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt};

use super::expression::{is_name, last_name};
use crate::base::limits;
use crate::model::python::{DynamicFeatures, Text};

/// Inside a function, a habit takes one of these words, or a write to an attribute.
pub const TELLING_WORDS: [&str; 7] = [
    "global",
    "globals",
    "setattr",
    "meta_path",
    "__path__",
    "modules",
    "import",
];

/// With whether it serves names on demand. `None` if it is nested past the limits.
pub fn find(body: &[Stmt]) -> Option<(DynamicFeatures, bool)> {
    let mut finder = Finder::default();
    finder.visit_body(body);
    let Finder {
        mut dynamic_features,
        is_too_deep,
        is_lazy,
        hands_out_name,
        strings,
        imported,
        set_on,
        ..
    } = finder;
    let serves_on_demand = is_lazy || dynamic_features.replaces_itself;
    if serves_on_demand {
        dynamic_features.table = BTreeSet::from_iter(strings)
            .into_iter()
            .map(Text::from)
            .collect();
    }
    dynamic_features.computes_names |= hands_out_name && !serves_on_demand;
    let patches = set_on
        .into_iter()
        .filter(|(base, _)| imported.contains(base))
        .map(|(_, name)| name);
    dynamic_features
        .patches
        .extend(BTreeSet::from_iter(patches).into_iter().map(Text::from));
    (!is_too_deep).then_some((dynamic_features, serves_on_demand))
}

#[derive(Default)]
struct Finder<'a> {
    dynamic_features: DynamicFeatures,
    blocks: usize,
    expressions: usize,
    is_too_deep: bool,
    /// The innermost function or class.
    inside: Option<&'a str>,
    is_in_class: bool,
    is_lazy: bool,
    hands_out_name: bool,
    /// A write to the namespace that the walk follows.
    followed: Option<&'a Expr>,
    strings: Vec<&'a str>,
    imported: BTreeSet<&'a str>,
    /// Attributes that are assigned, each after the name that its object is reached from.
    set_on: Vec<(&'a str, &'a str)>,
}

impl<'a> Finder<'a> {
    fn binds(&mut self, name: &'a str) {
        self.is_lazy |= name == "__getattr__" && self.inside.is_none();
        // An object that stands in for the module serves its class's names.
        self.strings.extend(self.is_in_class.then_some(name));
    }

    fn nested(&mut self, visit: impl FnOnce(&mut Self)) {
        self.expressions += 1;
        self.is_too_deep |= self.expressions > limits::PYTHON_EXPRESSION_DEPTH;
        if !self.is_too_deep {
            visit(self);
        }
        self.expressions -= 1;
    }

    /// Returns whether its parts are still to be looked at.
    fn look_at(&mut self, expression: &'a Expr) -> bool {
        let keeps_a_cache = matches!(self.inside, Some("__getattr__" | "__dir__"));
        match expression {
            _ if self
                .followed
                .is_some_and(|followed| std::ptr::eq(followed, expression)) =>
            {
                return false;
            }
            Expr::StringLiteral(text) => {
                let name = text
                    .value
                    .to_str()
                    .rsplit(['.', ':'])
                    .next()
                    .unwrap_or_default();
                self.strings.extend(
                    (name.len() < 100 && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
                        .then_some(name),
                );
            }
            Expr::Name(name) if name.ctx.is_store() => {
                self.binds(&name.id);
                self.dynamic_features.extends_path |= name.id == "__path__";
            }
            Expr::Attribute(read)
                if self.is_namespace(&read.value)
                    && ["get", "keys", "items", "values", "copy"].contains(&read.attr.as_str()) =>
            {
                return false;
            }
            Expr::Attribute(attribute)
                if attribute.ctx.is_store() && is_own_module(&attribute.value) =>
            {
                self.dynamic_features.replaces_itself |= attribute.attr.as_str() == "__class__";
                self.dynamic_features
                    .patches
                    .push(attribute.attr.as_str().into());
                return false;
            }
            Expr::Attribute(attribute) => {
                self.set_on.extend(
                    attribute
                        .ctx
                        .is_store()
                        .then(|| (first_name(&attribute.value), attribute.attr.as_str())),
                );
                let changes_modules = ["update", "setdefault"].contains(&attribute.attr.as_str())
                    && is_module_table(&attribute.value);
                self.dynamic_features.computes_submodules |=
                    changes_modules || attribute.attr.as_str() == "meta_path";
                self.dynamic_features.extends_path |= last_name_is(&attribute.value, "__path__");
            }
            Expr::Subscript(read) if read.ctx.is_load() && self.is_namespace(&read.value) => {
                return false;
            }
            Expr::Subscript(item) if is_own_module(expression) => {
                self.dynamic_features.replaces_itself |= item.ctx.is_store();
                self.dynamic_features.computes_names |=
                    item.ctx.is_load() && !keeps_a_cache && !self.dynamic_features.replaces_itself;
            }
            Expr::Subscript(item) if item.ctx.is_store() && is_module_table(&item.value) => {
                self.dynamic_features.computes_submodules = true;
                let named = item
                    .slice
                    .as_string_literal_expr()
                    .and_then(|name| name.value.to_str().rsplit('.').next());
                self.dynamic_features.patches.extend(named.map(Text::from));
            }
            Expr::Compare(test) if test.comparators.iter().any(|it| self.is_namespace(it)) => {
                return false;
            }
            Expr::Call(call) => {
                self.look_at_call(call, self.is_namespace(expression) && !keeps_a_cache)
            }
            _ => {}
        }
        true
    }

    fn look_at_call(&mut self, call: &'a ast::ExprCall, hands_out_namespace: bool) {
        let runs_text = self.inside.is_none()
            && ["exec", "global_enum"]
                .iter()
                .any(|name| last_name_is(&call.func, name));
        // With its name, another module's function can reach into this one.
        let hands_out_name = self.inside.is_none()
            && call.arguments.args.iter().any(|argument| {
                argument
                    .as_name_expr()
                    .is_some_and(|name| name.id == "__name__")
            });
        let callee = last_name(&call.func).to_lowercase();
        self.hands_out_name |= hands_out_name
            && !["log", "version", "distribution"]
                .iter()
                .any(|part| callee.contains(part));
        self.dynamic_features.computes_names |= hands_out_namespace || runs_text;
        if let (true, [object, Expr::StringLiteral(name), _]) =
            (last_name_is(&call.func, "setattr"), &*call.arguments.args)
        {
            self.set_on.push((first_name(object), name.value.to_str()));
        }
    }

    fn is_namespace(&self, expression: &Expr) -> bool {
        is_namespace(expression, self.inside.is_none())
    }
}

impl<'a> Visitor<'a> for Finder<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let outer = (self.inside, self.is_in_class);
        match statement {
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
            | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => {
                self.binds(name);
                (self.inside, self.is_in_class) =
                    (Some(name.as_str()), statement.is_class_def_stmt());
            }
            Stmt::Import(ast::StmtImport { names, .. })
            | Stmt::ImportFrom(ast::StmtImportFrom { names, .. }) => {
                for bound in names.iter().filter_map(|alias| {
                    alias
                        .asname
                        .as_ref()
                        .unwrap_or(&alias.name)
                        .split('.')
                        .next()
                }) {
                    self.imported.insert(bound);
                    self.binds(bound);
                }
            }
            Stmt::For(repeat) if self.inside.is_none() => {
                self.followed = binding_of_each_item(repeat).or(self.followed);
            }
            Stmt::Global(global) => self
                .dynamic_features
                .mutable
                .extend(global.names.iter().map(|name| name.as_str().into())),
            _ => {}
        }
        let had_handed_out_name = self.hands_out_name;
        self.blocks += 1;
        self.is_too_deep |= self.blocks > limits::PYTHON_BLOCK_DEPTH;
        if !self.is_too_deep {
            visitor::walk_stmt(self, statement);
        }
        self.blocks -= 1;
        if makes_an_object(statement) {
            self.hands_out_name = had_handed_out_name;
        }
        (self.inside, self.is_in_class) = outer;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.nested(|finder| {
            if finder.look_at(expression) {
                visitor::walk_expr(finder, expression);
            } else {
                // It is only measured, since the tree must still be freed.
                let dynamic_features = std::mem::take(&mut finder.dynamic_features);
                visitor::walk_expr(finder, expression);
                finder.dynamic_features = dynamic_features;
            }
        });
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.nested(|finder| visitor::walk_pattern(finder, pattern));
    }

    fn visit_interpolated_string_element(&mut self, element: &'a ast::InterpolatedStringElement) {
        self.nested(|finder| visitor::walk_interpolated_string_element(finder, element));
    }
}

fn is_namespace(expression: &Expr, is_top_level: bool) -> bool {
    let call = expression
        .as_call_expr()
        .filter(|call| call.arguments.is_empty());
    let calls = |name| call.is_some_and(|call| is_name(&call.func, name));
    calls("globals") || is_top_level && (calls("locals") || calls("vars"))
}

/// The `globals()[name]` of `for name in names: globals()[name] = ...`, at a module's top level.
pub fn binding_of_each_item(repeat: &ast::StmtFor) -> Option<&Expr> {
    let item = &repeat.target.as_name_expr()?.id;
    let targets = repeat
        .body
        .iter()
        .filter_map(Stmt::as_assign_stmt)
        .flat_map(|assignment| &assignment.targets);
    let is_it = |entry: &ast::ExprSubscript| {
        is_namespace(&entry.value, true) && is_name(&entry.slice, item)
    };
    targets
        .take_while(|target| !is_name(target, item))
        .find(|target| target.as_subscript_expr().is_some_and(is_it))
}

/// `test = Tester(__name__)` is called for its result, and not to reach into the module.
fn makes_an_object(statement: &Stmt) -> bool {
    let is_public = |target: &Expr| {
        target
            .as_name_expr()
            .is_some_and(|name| !name.id.starts_with('_'))
    };
    statement
        .as_assign_stmt()
        .is_some_and(|assignment| assignment.targets.iter().all(is_public))
}

fn last_name_is(expression: &Expr, name: &str) -> bool {
    !expression.is_call_expr() && last_name(expression) == name
}

fn first_name(mut expression: &Expr) -> &str {
    while let Expr::Attribute(attribute) = expression {
        expression = &attribute.value;
    }
    expression.as_name_expr().map_or("", |name| &name.id)
}

/// `sys.modules`, under whatever name `sys` has.
fn is_module_table(expression: &Expr) -> bool {
    expression.as_attribute_expr().is_some_and(|table| {
        table.attr.as_str() == "modules" && first_name(&table.value).ends_with("sys")
    })
}

fn is_own_module(expression: &Expr) -> bool {
    expression
        .as_subscript_expr()
        .is_some_and(|item| is_module_table(&item.value) && last_name_is(&item.slice, "__name__"))
}
