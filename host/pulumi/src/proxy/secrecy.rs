//! Which values are secrets. Some providers get theirs as plain text, so a preview or the state has to say.

use std::sync::Mutex;

use diffwarden_core::value::{Value, with_secrecy_of};
use diffwarden_formats::pulumi::properties::{SECRET_SIGNATURE, SIGNATURE_KEY, existing, object};
use diffwarden_formats::pulumi::step::Step;
use diffwarden_run::steering::only_attributes;
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};

/// How a note is stored. A secret one would give a stack without secrets its first, and a clear one would let anyone
/// who reads the state test guesses at a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Clear,
    Secret,
}

#[derive(Default)]
pub struct Secrecy {
    shown: HashMap<String, Shown>,
    /// The stack has secrets of its own, apart from notes, and keeps them through this run.
    stack_has_secrets: bool,
    /// The URNs whose provider gets secrets as plain text.
    unmarked: Mutex<HashSet<String>>,
    /// The texts that providers have made up in this run, such as ids, and that the state has in the clear.
    public: Mutex<HashSet<Value>>,
}

/// One resource, with its secrets withheld.
#[derive(Default)]
struct Shown {
    /// A URN can have several old objects. Of each, what exists, if that holds a secret.
    old_secrets: Vec<Value>,
    new_inputs: Option<Value>,
    /// Its option `additionalSecretOutputs`, which no call shows.
    secret_outputs: Vec<String>,
}

impl Shown {
    fn marks_any(&self, outputs: &Value) -> bool {
        self.new_inputs.as_ref().is_some_and(Value::holds_secret)
            || self.secret_outputs.iter().any(|name| outputs.get(name).is_some())
    }
}

pub fn is_wrapped(value: &Value) -> bool {
    value.get(SIGNATURE_KEY).and_then(Value::as_str) == Some(SECRET_SIGNATURE)
}

/// As the wire spells a secret.
pub fn as_secret(value: Value) -> Value {
    Value::from_iter([(SIGNATURE_KEY, SECRET_SIGNATURE.into()), ("value", value)])
}

impl Secrecy {
    pub fn of(steps: &[Step]) -> Self {
        let mut secrecy = Self::default();
        let is_whole_state = steps.iter().all(|step| step.new_state.is_none());
        for step in steps {
            let shown = secrecy.shown.entry(step.urn.clone()).or_default();
            if let Some(old) = &step.old_state {
                let (inputs, outputs) = (object(&old.inputs), object(&old.outputs));
                secrecy.stack_has_secrets |= is_whole_state && inputs.holds_secret();
                secrecy.stack_has_secrets |=
                    (is_whole_state || (step.op == "same" && old.id.is_some())) && outputs.holds_secret();
                if inputs.holds_secret() || outputs.holds_secret() {
                    shown.old_secrets.push(with_secrecy_of(&existing(&inputs, &outputs), &inputs));
                }
            }
            if let Some(new) = step.new_state.as_ref().filter(|_| step.op != "refresh") {
                let inputs = object(&new.inputs);
                secrecy.stack_has_secrets |= inputs.holds_secret();
                shown.new_inputs = Some(inputs);
            }
            shown
                .secret_outputs
                .extend(step.state().and_then(|state| state.additional_secret_outputs.clone()).into_iter().flatten());
        }
        secrecy
    }

    pub fn note_provider(&self, urn: &str, accepts_secrets: bool) {
        lock(&self.unmarked).extend((!accepts_secrets).then(|| urn.to_owned()));
    }

    pub fn is_sent_plain_text(&self, urn: &str) -> bool {
        lock(&self.unmarked).contains(urn)
    }

    /// Takes in the reply to a create or an update. The engine marks an output only for the input of its name.
    pub fn note_outputs(&self, urn: &str, id: &str, given: &Value, outputs: &Value) {
        let mut public = lock(&self.public);
        public.insert(id.into());
        let Some(shown) = self.shown.get(urn) else { return };
        for (name, value) in object(outputs).entries().iter() {
            if given.get(name).is_none()
                && !value.holds_secret()
                && shown.secret_outputs.iter().all(|other| **other != **name)
            {
                value.visit(|part| public.extend(part.as_str().map(|_| part.clone())));
            }
        }
    }

    /// Whether these inputs may hold a secret without its mark: one that the preview had as an unknown, or not at all.
    pub fn may_be_unmarked(&self, urn: &str, inputs: &Value) -> bool {
        fn has_new_value(shown: &Value, real: &Value, public: &HashSet<Value>) -> bool {
            match shown {
                Value::Unknown => real.any(&mut |part| part.is_scalar() && !public.contains(part)),
                _ if !shown.holds_unknown() => false,
                Value::Map(fields) => fields
                    .iter()
                    .any(|(key, shown)| real.get(key).is_some_and(|real| has_new_value(shown, real, public))),
                Value::List(items) if items.len() != real.items().len() => has_new_value(&Value::Unknown, real, public),
                _ => shown.items().iter().zip(real.items()).any(|(shown, real)| has_new_value(shown, real, public)),
            }
        }
        let shown = self.shown.get(urn).and_then(|shown| shown.new_inputs.as_ref()).unwrap_or(&Value::Unknown);
        self.is_sent_plain_text(urn) && has_new_value(shown, &object(inputs), &lock(&self.public))
    }

    /// For the note of a create or an update. None if neither form is safe.
    pub fn form_of_new(&self, urn: &str, given: &Value, inputs: &Value, outputs: &Value) -> Option<Form> {
        let shown = self.shown.get(urn);
        let is_marked = [given, inputs, outputs].iter().any(|properties| object(properties).holds_secret());
        if self.stack_has_secrets || is_marked || shown.is_some_and(|shown| shown.marks_any(outputs)) {
            return Some(Form::Secret);
        }
        (shown?.old_secrets.is_empty() && !self.may_be_unmarked(urn, given)).then_some(Form::Clear)
    }

    /// For a note that is in the state in the form `now`.
    pub fn form_of_stored(&self, urn: &str, outputs: &Value, now: Form) -> Form {
        match self.shown.get(urn) {
            _ if object(outputs).holds_secret() => Form::Secret,
            Some(shown) if !shown.old_secrets.is_empty() || shown.marks_any(outputs) => Form::Secret,
            Some(_) if !self.stack_has_secrets => Form::Clear,
            _ => now,
        }
    }

    /// Properties on the wire, with the marks that the old object has within these attributes.
    pub fn with_old_marks(&self, urn: &str, properties: &Value, attributes: &[&str]) -> Value {
        fn marked(value: &Value, old: Option<&Value>) -> Value {
            match (value, old.filter(|old| old.holds_secret() && !is_wrapped(value))) {
                (_, None) => value.clone(),
                (Value::Map(fields), Some(old @ Value::Map(_))) => {
                    fields.iter().map(|(key, field)| (key.clone(), marked(field, old.get(key)))).collect()
                }
                // A provider that takes secrets has kept the marks of the elements.
                (Value::List(_), _) if value.any(&mut is_wrapped) => value.clone(),
                _ => as_secret(value.clone()),
            }
        }
        let old_secrets = self.shown.get(urn).into_iter().flat_map(|shown| &shown.old_secrets);
        old_secrets.fold(properties.clone(), |properties, old| {
            marked(&properties, Some(&only_attributes(old, |name, _| attributes.contains(&name))))
        })
    }
}
