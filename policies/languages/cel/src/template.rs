//! A reason that quotes values as `${EXPRESSION}`.

use diffwarden_sdk::{Change, Value};

use crate::expression::{Expression, Outcome};
use crate::resource::Secrets;

/// Each text, with the expression that follows it.
pub struct Template(Vec<(String, Option<Expression>)>);

impl Template {
    pub fn of_setting(settings: &Value, key: &'static str) -> Result<Self, String> {
        let (text, mut parts, mut done) = (settings.get(key).as_str().unwrap_or_default(), Vec::new(), 0);
        while let Some(opening) = text[done..].find("${").map(|at| done + at) {
            let (before, start) = (&text[done..opening], opening + 2);
            if before.ends_with('$') {
                parts.push((format!("{before}{{"), None));
                done = start;
                continue;
            }
            // An expression may hold braces of its own, so it ends at the first after which it parses.
            let ending_at =
                |end: usize| Expression::new(key, start, &text[start..end]).map(|expression| (expression, end));
            let mut attempts = text[start..].match_indices('}').map(|(at, _)| ending_at(start + at));
            let first =
                attempts.next().unwrap_or_else(|| Err(format!("`{key}` at {opening}: this `${{` is not closed")));
            let (expression, end) = first.or_else(|error| attempts.find(Result::is_ok).unwrap_or(Err(error)))?;
            parts.push((before.to_owned(), Some(expression)));
            done = end + 1;
        }
        parts.push((text[done..].to_owned(), None));
        Ok(Self(parts))
    }

    pub fn expressions(self) -> Vec<Expression> {
        self.0.into_iter().filter_map(|(_, expression)| expression).collect()
    }

    /// A value that cannot be had must not cost the decision that it explains.
    pub fn render(&self, change: &Change) -> String {
        let needs_a_secret = |expression: &Expression| {
            matches!(expression.evaluate_with(Secrets::Hidden, change), Ok(Outcome::CannotTell(_)))
        };
        let quote = |expression: &Expression| match expression.evaluate(change) {
            Ok(Outcome::Value(value @ (Value::Number(_) | Value::Bool(_)))) => value.to_string(),
            // The host recognises a secret, but not a part of one or its upper case.
            Ok(Outcome::Value(_)) if needs_a_secret(expression) => "(secret)".to_owned(),
            Ok(Outcome::Value(Value::Text(text))) => text,
            Ok(Outcome::Value(value)) => value.to_string(),
            Ok(Outcome::CannotTell(doubt)) if doubt.is_secret => "(sensitive value)".to_owned(),
            Ok(Outcome::CannotTell(_)) => "(not known yet)".to_owned(),
            Ok(Outcome::Inapplicable) => "(none)".to_owned(),
            Err(error) => format!("({})", error.split_once(": ").map_or(error.as_str(), |(_, cause)| cause)),
        };
        self.0
            .iter()
            .map(|(text, expression)| text.clone() + &expression.as_ref().map(quote).unwrap_or_default())
            .collect()
    }
}
