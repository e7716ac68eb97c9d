//! Takes the secrets out of values that are to be committed.

use diffwarden_core::policy_call::forms;
use diffwarden_core::value::{Secret, Value};

/// A shorter secret is removed where it is marked, but not looked for elsewhere: `1` and `admin` are everywhere.
const SHORTEST_SOUGHT: usize = 6;

/// Gives each distinct secret a stand-in, so that equal secrets stay equal and different ones stay different.
pub struct Redactor {
    /// The texts inside all secrets, longest first.
    sought: Vec<String>,
    replaced: Vec<Value>,
}

impl Redactor {
    pub fn new<'a>(objects: impl Iterator<Item = &'a Value>) -> Self {
        let mut sought = Vec::new();
        for object in objects {
            collect_secret_texts(object, false, &mut sought);
        }
        sought.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        sought.dedup();
        Self { sought, replaced: Vec::new() }
    }

    /// Engines miss copies of a secret, as in a connection string, so those are replaced too.
    pub fn value(&mut self, value: &Value) -> Value {
        match value {
            Value::Secret(Secret::Known(inner)) => {
                Value::from(self.stand_in(inner.revealed()).as_str()).into_secret().with_markers_written()
            }
            Value::Text(text) => self.text(text).as_str().into(),
            Value::Map(map) => map.iter().map(|(key, child)| (self.text(key), self.value(child))).collect(),
            _ => value.map_children(|child| self.value(child)),
        }
    }

    pub fn text(&mut self, text: &str) -> String {
        let Some(secret) = self.sought.iter().find(|secret| text.contains(*secret)).cloned() else {
            return text.to_owned();
        };
        let stand_in = self.stand_in(secret.as_str().into());
        text.split(&secret).map(|part| self.text(part)).collect::<Vec<_>>().join(&stand_in)
    }

    fn stand_in(&mut self, secret: Value) -> String {
        let position = self.replaced.iter().position(|known| *known == secret).unwrap_or_else(|| {
            self.replaced.push(secret);
            self.replaced.len() - 1
        });
        format!("redacted-{}", position + 1)
    }
}

fn collect_secret_texts(value: &Value, is_secret: bool, texts: &mut Vec<String>) {
    match value {
        Value::Secret(Secret::Known(inner)) => collect_secret_texts(inner, true, texts),
        Value::Text(text) if is_secret && text.len() >= SHORTEST_SOUGHT => texts.extend(forms(text)),
        _ => value
            .items()
            .iter()
            .chain(value.entries().values())
            .for_each(|child| collect_secret_texts(child, is_secret, texts)),
    }
}
