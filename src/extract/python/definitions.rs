//! `def` and `class`.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::expression::{Lowerer, is_name, last_name};
use super::scope::Scope;
use super::statement::{Lowering, Place};
use super::wrappers;
use crate::model::python::{
    Block, Class, ClassHead, Decorator, Definition, Detail, Expression, Function, Instances,
    Packed, Parameter, ParameterKind, Statement, Text,
};

/// A longer function is real work, and no helper for importing, so an outline leaves it out.
pub const LONGEST_FUNCTION: u32 = 12_000;
/// An outline keeps a function under these.
pub const CACHING_DECORATORS: [&str; 2] = ["lru_cache", "cache"];

impl Lowering {
    pub fn define(&mut self, function: &ast::StmtFunctionDef, block: &mut Block) {
        let line = self.lines.at(function.name.start());
        let parameters = &function.parameters;
        let decorators = function.decorator_list.iter().map(|it| &it.expression);
        let named = parameters.iter_non_variadic_params();
        let defaults = named.filter_map(|parameter| parameter.default.as_deref());
        let annotations = parameters.iter().filter_map(|it| it.annotation());
        let start = self.lines.at(function.start());
        block.push((
            start,
            Statement::Evaluate(self.lowerer().each(decorators.chain(defaults))),
        ));
        block.push((
            line,
            self.annotate(annotations.chain(function.returns.as_deref())),
        ));

        if self.detail == Detail::Whole || self.is_in_outline(function) {
            self.add_function(line, function);
        }
        if self.detail == Detail::Whole || self.place != Place::Class {
            let name = function.name.as_str().into();
            let decorators = self.decorators(&function.decorator_list);
            block.push((line, Statement::Define { name, decorators }));
        }
    }

    fn is_in_outline(&self, function: &ast::StmtFunctionDef) -> bool {
        let mut decorators = function.decorator_list.iter();
        (self.place == Place::Module || self.returned == Some(function.start()))
            && function.range.len().to_u32() <= LONGEST_FUNCTION
            && decorators.all(|it| CACHING_DECORATORS.contains(&last_name(&it.expression)))
    }

    fn add_function(&mut self, line: u32, function: &ast::StmtFunctionDef) {
        let scope = Scope::of_body(&function.body);
        let is_suspended = function.is_async || scope.has_yield;
        if is_suspended && self.detail == Detail::Outline {
            return;
        }
        self.returned = returned_function(&function.body);
        let definition = Definition {
            parameters: self.parameters(&function.parameters),
            keeps_keywords: wrappers::keeps_keywords(function),
            returns: self.lowerer().class_named_by(function.returns.as_deref()),
            locals: scope.names(),
            body: self.within(Place::Function, &function.body),
        };
        let as_decorator = wrappers::as_decorator(function);
        self.functions
            .push(Function::new(line, is_suspended, as_decorator, &definition));
    }

    fn parameters(&self, all: &ast::Parameters) -> Vec<Parameter> {
        let lowerer = self.lowerer();
        let named = |list: &[ast::ParameterWithDefault], kind| {
            Vec::from_iter(list.iter().map(|parameter| Parameter {
                name: parameter.name().as_str().into(),
                kind,
                default: parameter.default.as_deref().map(|default| {
                    if default.is_literal_expr() {
                        lowerer.lower(default)
                    } else {
                        Expression::Data
                    }
                }),
                annotation: lowerer.class_named_by(parameter.annotation()),
            }))
        };
        let rest = |parameter: Option<&ast::Parameter>, kind| {
            Vec::from_iter(parameter.map(|parameter| Parameter {
                name: parameter.name.as_str().into(),
                kind,
                default: None,
                annotation: Expression::Unknown,
            }))
        };
        [
            named(&all.posonlyargs, ParameterKind::PositionalOnly),
            named(&all.args, ParameterKind::Either),
            rest(all.vararg.as_deref(), ParameterKind::MorePositional),
            named(&all.kwonlyargs, ParameterKind::KeywordOnly),
            rest(all.kwarg.as_deref(), ParameterKind::MoreKeywords),
        ]
        .concat()
    }

    fn decorators(&self, list: &[ast::Decorator]) -> Vec<Decorator> {
        let lowerer = self.lowerer();
        let mut decorators = Vec::new();
        for decorator in list {
            let call = decorator.expression.as_call_expr();
            let name = call.map_or(&decorator.expression, |call| &call.func);
            let keyword = |key| call.and_then(|call| call.arguments.find_keyword(key));
            let first = call.and_then(|call| call.arguments.args.first());
            let condition = first.or(keyword("condition").map(|it| &it.value));
            let is_test = |it: &&Expr| {
                matches!(it, Expr::Compare(_) | Expr::BoolOp(_) | Expr::UnaryOp(_))
                    || last_name(name).to_lowercase().starts_with("skip")
            };
            decorators.push(Decorator {
                // A dataclass with `init=False` has another constructor than its fields say.
                name: match keyword("init") {
                    Some(_) => Expression::Unknown,
                    None => lowerer.dotted(name),
                },
                is_called: call.is_some(),
                condition: condition
                    .filter(|it| self.detail == Detail::Whole && is_test(it))
                    .map(|it| lowerer.lower(it)),
            });
        }
        decorators
    }

    pub fn define_class(&mut self, class: &ast::StmtClassDef, block: &mut Block) {
        let line = self.lines.at(class.name.start());
        let lowerer = self.lowerer();
        let decorators = class.decorator_list.iter().map(|it| &it.expression);
        let keywords = class.keywords().iter();
        let arguments = class
            .bases()
            .iter()
            .chain(keywords.clone().map(|it| &it.value));
        let start = self.lines.at(class.start());
        block.push((start, Statement::Evaluate(lowerer.each(decorators))));
        block.push((
            line,
            Statement::Evaluate(lowerer.each_with_names(arguments)),
        ));

        let mut metaclasses = keywords.filter(|it| it.arg.as_deref() == Some("metaclass"));
        let without_parameters = |base: &Expr| match base {
            Expr::Subscript(generic) => lowerer.dotted(&generic.value),
            _ => lowerer.dotted(base),
        };
        let head = ClassHead {
            name: class.name.as_str().into(),
            bases: class.bases().iter().map(without_parameters).collect(),
            metaclass: metaclasses.next().map(|it| lowerer.dotted(&it.value)),
            decorators: self.decorators(&class.decorator_list),
        };
        let instances = match self.detail {
            Detail::Outline => Instances::default(),
            Detail::Whole => instances_of(class, lowerer),
        };
        let body = self.within(Place::Class, &class.body);
        if !body.is_empty() || self.detail == Detail::Whole {
            self.classes.push(Class {
                line,
                body: Packed::new(&body),
                instances: Packed::new(&instances),
            });
        }
        block.push((line, Statement::Class(Box::new(head))));
    }
}

/// One that is defined just before it is returned has seen all that its maker binds.
fn returned_function(body: &[Stmt]) -> Option<TextSize> {
    let [.., Stmt::FunctionDef(inner), Stmt::Return(result)] = body else {
        return None;
    };
    is_name(result.value.as_deref()?, &inner.name).then(|| inner.start())
}

fn instances_of(class: &ast::StmtClassDef, lowerer: Lowerer<'_>) -> Instances {
    let mut finder = AttributeFinder {
        lowerer,
        method: "",
        receiver: "",
        test_of_presence: None,
        found: Instances::default(),
    };
    finder.visit_body(&class.body);
    finder.found.delegates = hook_delegates(class);
    finder.found
}

/// Goes through a class's methods.
struct AttributeFinder<'a> {
    lowerer: Lowerer<'a>,
    method: &'a str,
    /// What the method calls `self`.
    receiver: &'a str,
    /// The method's last `hasattr` so far.
    test_of_presence: Option<&'a Expr>,
    found: Instances,
}

impl AttributeFinder<'_> {
    fn own_attribute(&self, target: &Expr) -> Option<Text> {
        let attribute = target.as_attribute_expr()?;
        is_name(&attribute.value, self.receiver).then(|| attribute.attr.as_str().into())
    }

    /// The `fill` of `fill(self, ...)`.
    fn helper_for_the_object(&self, expression: &Expr) -> Option<Text> {
        let call = expression.as_call_expr()?;
        let helper = call.func.as_name_expr()?;
        is_name(call.arguments.args.first()?, self.receiver).then(|| helper.id.as_str().into())
    }
}

impl<'a> Visitor<'a> for AttributeFinder<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let assigned = match statement {
            Stmt::Assign(assignment) if assignment.targets.len() == 1 => {
                Some((&assignment.targets[0], &*assignment.value))
            }
            Stmt::AnnAssign(assignment) => {
                let value = assignment.value.as_deref();
                value.map(|value| (&*assignment.target, value))
            }
            _ => None,
        };
        if let Some((target, value)) = assigned
            && let Some(name) = self.own_attribute(target)
        {
            // A flag may remember how such a test came out.
            let kept = self
                .test_of_presence
                .filter(|_| value.is_boolean_literal_expr());
            let kept = self.lowerer.lower(kept.unwrap_or(value));
            self.found.attributes.push((name, kept));
            return self.visit_expr(value);
        }
        match statement {
            Stmt::FunctionDef(method) if self.method.is_empty() => {
                let first = method.parameters.iter_non_variadic_params().next();
                self.method = &method.name;
                self.test_of_presence = None;
                self.receiver = first.map_or("", |it| it.name());
                self.visit_body(&method.body);
                self.method = "";
            }
            Stmt::ClassDef(_) => {}
            Stmt::Expr(dropped) => {
                let helper = self.helper_for_the_object(&dropped.value);
                self.found.handed_to.extend(helper);
                self.visit_expr(&dropped.value);
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let is_hook = ["__getattr__", "__getattribute__"].contains(&self.method);
        match expression {
            Expr::Attribute(attribute) if attribute.ctx.is_store() => {
                let name = self.own_attribute(expression);
                self.found
                    .attributes
                    .extend(name.map(|name| (name, Expression::Data)));
            }
            Expr::Attribute(attribute) if attribute.attr.as_str() == "__dict__" => {
                self.found.has_computed_attributes = true;
            }
            Expr::Call(call) if ["setattr", "__setattr__"].contains(&last_name(&call.func)) => {
                self.found.has_computed_attributes = true;
            }
            Expr::Call(call) if is_name(&call.func, "hasattr") => {
                self.test_of_presence = Some(expression)
            }
            Expr::StringLiteral(text) if is_hook => {
                let name = text.value.to_str();
                if !name.contains(' ') {
                    self.found.attributes.push((name.into(), Expression::Data));
                }
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

/// A hook that serves data, as a table's columns or a network's weights, ends by refusing. Any other may serve any name.
fn hook_delegates(class: &ast::StmtClassDef) -> bool {
    let mut finder = HookFinder::default();
    finder.visit_body(&class.body);
    finder.delegates
}

#[derive(Default)]
struct HookFinder {
    delegates: bool,
}

impl<'a> Visitor<'a> for HookFinder {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(hook) if hook.name.as_str() == "__getattr__" => {
                let refuses = match hook.body.last() {
                    Some(Stmt::Raise(_)) => true,
                    Some(Stmt::Return(result)) => result.value.as_deref().is_some_and(|value| {
                        value.is_call_expr() && last_name(value) == "__getattribute__"
                    }),
                    _ => false,
                };
                let passes_on = ast::helpers::any_over_body(&hook.body, |part: &Expr| {
                    part.as_call_expr()
                        .is_some_and(|call| is_name(&call.func, "getattr"))
                });
                self.delegates |= !refuses || passes_on;
            }
            Stmt::FunctionDef(hook) => self.delegates |= hook.name.as_str() == "__getattribute__",
            Stmt::Assign(assignment) => {
                self.delegates |= is_name(&assignment.targets[0], "__getattr__");
            }
            Stmt::ClassDef(_) => {}
            _ => visitor::walk_stmt(self, statement),
        }
    }
}
