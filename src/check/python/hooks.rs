//! Tries out a module's `__getattr__`, which Python calls for a name that the module lacks.

use super::machine::{Frame, Machine, Mode};
use super::value::{ModuleId, Names, Value};
use crate::model::python::Expression;

impl Machine<'_> {
    /// Whether it is sure to raise for this name.
    pub fn hook_refuses(&mut self, id: ModuleId, name: &str) -> bool {
        let Some(source) = self.modules[id.0].source.clone() else {
            return false;
        };
        // A hook that asks another module's hook is not followed there.
        if std::mem::replace(&mut self.is_trying_a_hook, true) {
            return false;
        }
        let outer = (self.raised.take(), self.lazy_import_failed.take());
        self.frames.push(Frame::new(id, vec![Names::default()]));
        let refuses = self.in_mode(Mode::Trial, |machine| {
            // Reading a module only for its names does not run the call that makes its hook.
            let hook = match (
                machine.evaluate(&Expression::Name("__getattr__".into())),
                &source.hook,
            ) {
                (Value::Unknown, Some(made)) => machine.evaluate(made),
                (bound, _) => bound,
            };
            let (home, at, seen) = match hook {
                _ if machine.raised.is_some() => return false,
                Value::Function(home, at) => (home, at, Names::default()),
                Value::Closure(home, at, seen) => (home, at, Names::clone(&seen)),
                _ => return false,
            };
            machine.enter(
                home,
                at,
                Some((vec![Value::Str(name.into())], Vec::new())),
                seen,
            );
            machine.raised.is_some()
        });
        self.frames.pop();
        (self.raised, self.lazy_import_failed) = outer;
        self.is_trying_a_hook = false;
        refuses
    }

    /// `table[key]`, or with a default `table.get(key)`. Only a trial trusts a table, which unseen code may have filled.
    pub fn entry(&mut self, table: &Value, key: &Value, default: Option<&Value>) -> Value {
        let is_table =
            self.mode == Mode::Trial && matches!(table, Value::Table(_) | Value::Dictionary(_));
        match (table.contains(key).filter(|_| is_table), table, default) {
            (Some(true), Value::Dictionary(entries), _) => entries
                .iter()
                .rfind(|(name, _)| key.as_str() == Some(name))
                .map_or(Value::Unknown, |it| it.1.clone()),
            (Some(false), _, Some(default)) => default.clone(),
            (Some(false), _, None) => {
                self.raised = Some("KeyError".into());
                Value::Unknown
            }
            _ => self.unknown(),
        }
    }
}
