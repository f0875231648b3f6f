//! Looks through all of a module, its functions too, for ways in which it makes names at run time.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt};

use super::expression::{is_name, last_name};
use crate::base::{limits, text};
use crate::model::python::{DynamicFeatures, Text};

/// Inside a function, each such way takes one of these words, or a write to an attribute.
pub const TELLING_WORDS: [&str; 8] = [
    "global",
    "globals",
    "setattr",
    "meta_path",
    "__path__",
    "__all__",
    "modules",
    "import",
];
/// Methods that change a list, a set or a dictionary.
pub const MUTATORS: [&str; 10] = [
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
/// These only look names up in a namespace that they are given.
const NAMESPACE_READERS: [&str; 8] = [
    "eval",
    "__import__",
    "get_type_hints",
    "format_map",
    "list",
    "set",
    "sorted",
    "dict",
];

pub struct Found {
    pub features: DynamicFeatures,
    /// Whether its strings were taken for names that it may make.
    pub tells_by_its_strings: bool,
}

/// `None` if it is nested past the limits.
pub fn find(body: &[Stmt]) -> Option<Found> {
    let mut finder = Finder::default();
    // A function may name a class that is defined below it.
    let classes = body.iter().filter_map(Stmt::as_class_def_stmt);
    finder.top_level.extend(classes.map(|it| it.name.as_str()));
    finder.visit_body(body);
    if finder.is_too_deep {
        return None;
    }
    let mut features = finder.features;
    let strings = || Vec::from_iter(finder.strings.iter().copied().map(Text::from));
    let serves_on_demand = finder.has_hook || features.replaces_itself;
    if serves_on_demand {
        features.table = strings();
        // A hook's tables may be filled by the module's functions.
        features
            .mutable
            .extend(finder.changed_tables.iter().copied().map(Text::from));
    } else {
        features.table = Vec::from_iter(finder.handed_strings.iter().copied().map(Text::from));
    }
    features.computes_names |= finder.hands_out_name && !serves_on_demand;
    if features.computes_submodules {
        features.aliases = strings();
    }
    features.assigns_constructors = finder.set_on.iter().any(|(_, name)| *name == "__init__");
    let is_shared = |base: &&str| finder.top_level.contains(base);
    for (base, name) in finder.set_on.iter().filter(|(base, _)| is_shared(base)) {
        features.patched.push(Text::from(*base));
        features.patches.push(Text::from(*name));
    }
    let mut patches_any = false;
    for base in &finder.computed_on {
        if finder.imported.contains(base) {
            features.patched.push(Text::from(*base));
            patches_any = true;
        }
    }
    if patches_any {
        features.patches.extend(strings());
    }
    features
        .filled
        .retain(|name| finder.imported.contains(name.as_str()));
    for names in [
        &mut features.patches,
        &mut features.patched,
        &mut features.mutable,
        &mut features.filled,
    ] {
        names.sort();
        names.dedup();
    }
    Some(Found {
        tells_by_its_strings: serves_on_demand || features.computes_submodules || patches_any,
        features,
    })
}

#[derive(Default)]
struct Finder<'a> {
    features: DynamicFeatures,
    blocks: usize,
    expressions: usize,
    is_too_deep: bool,
    /// The innermost function or class.
    inside: Option<&'a str>,
    is_in_class: bool,
    has_hook: bool,
    /// After `from sys import modules`.
    has_module_table: bool,
    /// It calls a function with its own name and drops the result, so that function is there to reach into it.
    hands_out_name: bool,
    /// A use of the namespace that makes no name unknown: the walk follows it, or it only reads.
    harmless: Vec<&'a Expr>,
    strings: BTreeSet<&'a str>,
    /// Inside a call at the top level whose result is dropped, or that is given the module's name.
    is_in_command: bool,
    /// The strings in such calls, as in `add_aliases({"Old": "New"})`.
    handed_strings: BTreeSet<&'a str>,
    imported: BTreeSet<&'a str>,
    /// What it imports, and the classes at its top level.
    top_level: BTreeSet<&'a str>,
    /// Attributes that are assigned, each after the name that its object is reached from.
    set_on: Vec<(&'a str, &'a str)>,
    /// The same names, for attributes whose own names are computed.
    computed_on: Vec<&'a str>,
    /// The functions that set such attributes on something that they are given.
    setters: BTreeSet<&'a str>,
    /// Names of tables that functions write to.
    changed_tables: BTreeSet<&'a str>,
}

impl<'a> Finder<'a> {
    fn binds(&mut self, name: &'a str) {
        self.has_hook |= name == "__getattr__" && self.inside.is_none();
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

    fn is_harmless(&self, expression: &Expr) -> bool {
        self.harmless.iter().any(|it| std::ptr::eq(*it, expression))
    }

    fn keeps_a_cache(&self) -> bool {
        matches!(self.inside, Some("__getattr__" | "__dir__"))
    }

    fn look_at(&mut self, expression: &'a Expr) {
        match expression {
            Expr::StringLiteral(text) => {
                let name = text
                    .value
                    .to_str()
                    .rsplit(['.', ':'])
                    .next()
                    .unwrap_or_default();
                if name.len() < 100 && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                    self.strings.insert(name);
                    self.handed_strings
                        .extend(self.is_in_command.then_some(name));
                }
            }
            Expr::Name(name) if name.ctx.is_store() => {
                self.binds(&name.id);
                self.features.extends_path |= name.id == "__path__";
            }
            Expr::Attribute(attribute) => self.look_at_attribute(attribute),
            Expr::Subscript(item) => self.look_at_item(expression, item),
            Expr::Compare(test) => self.only_read(&test.comparators),
            Expr::Call(call) => {
                let is_handed_out = self.is_namespace(expression) && !self.is_harmless(expression);
                self.features.computes_names |= is_handed_out && !self.keeps_a_cache();
                self.look_at_call(call);
            }
            _ => {}
        }
    }

    fn only_read(&mut self, parts: impl IntoIterator<Item = &'a Expr>) {
        for part in parts {
            if self.is_namespace(part) || is_own_module(part) {
                self.harmless.push(part);
            }
        }
    }

    fn look_at_attribute(&mut self, attribute: &'a ast::ExprAttribute) {
        let (object, name) = (&*attribute.value, attribute.attr.as_str());
        if ["get", "keys", "items", "values", "copy"].contains(&name) {
            self.only_read([object]);
        }
        if attribute.ctx.is_store() && is_own_module(object) {
            self.features.replaces_itself |= name == "__class__";
            self.features.patches.push(name.into());
            self.harmless.push(object);
        } else if attribute.ctx.is_store() {
            self.set_on.push((first_name(object), name));
        }
        if MUTATORS.contains(&name) {
            self.changes_table(object);
        }
        let changes_modules =
            ["update", "setdefault"].contains(&name) && self.is_module_table(object);
        self.features.computes_submodules |= changes_modules || name == "meta_path";
        self.features.extends_path |= last_name_is(object, "__path__");
    }

    fn look_at_item(&mut self, whole: &'a Expr, item: &'a ast::ExprSubscript) {
        if item.ctx.is_load() || self.is_harmless(whole) {
            self.only_read([&*item.value]);
        }
        if is_own_module(whole) {
            self.features.replaces_itself |= item.ctx.is_store();
            self.features.computes_names |= item.ctx.is_load()
                && !self.is_harmless(whole)
                && !self.keeps_a_cache()
                && !self.features.replaces_itself;
        } else if item.ctx.is_store() {
            self.features.computes_submodules |= self.is_module_table(&item.value);
            self.changes_table(&item.value);
        }
    }

    fn changes_table(&mut self, table: &'a Expr) {
        let Some(name) = table.as_name_expr().filter(|_| self.inside.is_some()) else {
            return;
        };
        if name.id == "__all__" {
            self.features.mutable.push("__all__".into());
        } else if !self.keeps_a_cache() {
            self.changed_tables.insert(&name.id);
        }
    }

    fn look_at_call(&mut self, call: &'a ast::ExprCall) {
        let callee = if call.func.is_call_expr() {
            ""
        } else {
            last_name(&call.func)
        };
        if NAMESPACE_READERS.contains(&callee) {
            self.only_read(&call.arguments.args);
        }
        let spread = call.arguments.keywords.iter().filter(|it| it.arg.is_none());
        self.only_read(spread.map(|keyword| &keyword.value));
        let runs_text = self.inside.is_none() && ["exec", "global_enum"].contains(&callee);
        self.features.computes_names |= runs_text;
        // As in `add_snake_case(Processor)`, what such a function is given may be a class after all.
        if self.inside.is_none() && self.setters.contains(callee) {
            let mut arguments = call.arguments.args.iter();
            self.features.sets_computed_attributes |=
                arguments.any(|it| self.top_level.contains(first_name(it)));
        }
        match (callee, &*call.arguments.args) {
            ("endswith", [Expr::StringLiteral(end)]) if self.inside == Some("__getattr__") => {
                self.features.served_endings.push(end.value.to_str().into());
            }
            ("setattr", [object, Expr::StringLiteral(name), _]) => {
                self.set_on.push((first_name(object), name.value.to_str()));
            }
            ("setattr", [object, _, value]) => {
                self.computed_on.push(first_name(object));
                let whole_object = object.as_name_expr().map(|name| name.id.as_str().into());
                self.features.filled.extend(whole_object);
                let is_on_class = !self.is_about_an_object(object);
                self.setters.extend(self.inside.filter(|_| !is_on_class));
                if value.is_call_expr() && last_name(value) == "property" {
                    self.features.sets_computed_properties |= is_on_class;
                } else {
                    self.features.sets_computed_attributes |= is_on_class;
                }
            }
            _ => {}
        }
    }

    /// Inside a function, a name other than a class's or `cls` mostly stands for some object.
    fn is_about_an_object(&self, target: &Expr) -> bool {
        let name = first_name(target);
        self.inside.is_some() && !self.top_level.contains(name) && !["cls", "klass"].contains(&name)
            || self.inside == Some("__init_subclass__")
    }

    fn is_module_table(&self, expression: &Expr) -> bool {
        is_module_table(expression) || is_name(expression, "modules") && self.has_module_table
    }

    fn is_namespace(&self, expression: &Expr) -> bool {
        is_namespace(expression, self.inside.is_none())
    }
}

impl<'a> Visitor<'a> for Finder<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let outer = (self.inside, self.is_in_class);
        self.is_in_command = false;
        match statement {
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
            | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => {
                self.binds(name);
                self.is_in_class = statement.is_class_def_stmt();
                if self.is_in_class && self.inside.is_none() {
                    self.top_level.insert(name);
                }
                self.inside = Some(name);
            }
            Stmt::Import(ast::StmtImport { names, .. })
            | Stmt::ImportFrom(ast::StmtImportFrom { names, .. }) => {
                for alias in names {
                    let bound = text::stem(alias.asname.as_ref().unwrap_or(&alias.name));
                    let from = statement
                        .as_import_from_stmt()
                        .and_then(|it| it.module.as_deref());
                    self.has_module_table |= from == Some("sys") && bound == "modules";
                    self.imported.insert(bound);
                    self.top_level.insert(bound);
                    self.binds(bound);
                }
            }
            Stmt::For(repeat) if self.inside.is_none() => {
                self.harmless.extend(binding_of_each_item(repeat));
                self.only_read([&*repeat.iter]);
            }
            Stmt::Assign(assignment) if assignment.targets.iter().any(is_own_module) => {
                self.features.stand_in = Some(last_name(&assignment.value).into());
            }
            Stmt::Assign(assignment) if self.inside.is_none() => {
                self.is_in_command = is_given_own_name(&assignment.value);
            }
            Stmt::Return(result) => self.only_read(result.value.as_deref()),
            Stmt::Expr(dropped) if self.inside.is_none() => {
                self.hands_out_name |= is_given_own_name(&dropped.value);
                self.is_in_command = dropped.value.is_call_expr();
            }
            Stmt::Global(global) => {
                let names = global.names.iter().map(|name| name.as_str().into());
                self.features.mutable.extend(names);
            }
            _ => {}
        }
        self.blocks += 1;
        self.is_too_deep |= self.blocks > limits::PYTHON_BLOCK_DEPTH;
        if !self.is_too_deep {
            visitor::walk_stmt(self, statement);
        }
        self.blocks -= 1;
        (self.inside, self.is_in_class) = outer;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.nested(|finder| {
            finder.look_at(expression);
            visitor::walk_expr(finder, expression);
        });
    }

    fn visit_comprehension(&mut self, comprehension: &'a ast::Comprehension) {
        self.only_read([&comprehension.iter]);
        visitor::walk_comprehension(self, comprehension);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.nested(|finder| visitor::walk_pattern(finder, pattern));
    }

    fn visit_interpolated_string_element(&mut self, element: &'a ast::InterpolatedStringElement) {
        self.nested(|finder| visitor::walk_interpolated_string_element(finder, element));
    }
}

/// Whether it is a call that is given `__name__`, and so can reach into the module.
fn is_given_own_name(expression: &Expr) -> bool {
    let call = expression.as_call_expr();
    call.is_some_and(|call| call.arguments.args.iter().any(|it| is_name(it, "__name__")))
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
    let tried = repeat.body.iter().filter_map(Stmt::as_try_stmt);
    let targets = repeat
        .body
        .iter()
        .chain(tried.flat_map(|attempt| &attempt.body))
        .filter_map(Stmt::as_assign_stmt)
        .flat_map(|assignment| &assignment.targets);
    let is_it = |entry: &ast::ExprSubscript| {
        is_namespace(&entry.value, true) && is_name(&entry.slice, item)
    };
    targets
        .take_while(|target| !is_name(target, item))
        .find(|target| target.as_subscript_expr().is_some_and(is_it))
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
