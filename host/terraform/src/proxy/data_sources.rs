//! Reads a data source for a policy, through the provider process that a resource's own call went to.

use std::sync::Arc;

use diffwarden_core::fact_source::ConfiguredProvider;
use diffwarden_core::path::snake_case;
use diffwarden_core::value::Value;
use diffwarden_grpc::Message;
use diffwarden_run::data_sources::{Answer, NOT_A_MAP, missing_argument, no_such_argument, no_such_type};

use super::packed;
use super::protocol::{self, CONFIG, TYPE_NAME, VALIDATION_DIAGNOSTICS, method, read_reply};
use super::provider::{Instance, Provider};
use super::resource_call::ResourceCall;
use super::schema::Type;

struct Configured {
    provider: Arc<Provider>,
    instance: Arc<Instance>,
}

impl ResourceCall {
    /// None where the engine has not configured it, since its settings are not known yet.
    pub fn configured_provider(&self) -> Option<Arc<dyn ConfiguredProvider>> {
        let configured = Configured { provider: self.provider.clone(), instance: self.instance.clone() };
        configured.received().filter(|settings| !settings.holds_unknown()).map(|_| Arc::new(configured) as _)
    }
}

impl ConfiguredProvider for Configured {
    fn settings(&self) -> Value {
        self.received().unwrap_or_default()
    }

    fn read(&self, type_name: &str, arguments: &Value) -> Answer {
        self.instance.reads.once(type_name, arguments, self.ask(type_name, arguments))
    }
}

impl Configured {
    fn received(&self) -> Option<Value> {
        let of = self.provider.type_of_settings()?;
        packed::decode(&protocol::packed(self.instance.configuration.get()?, CONFIG), &of)
    }

    fn why_no_schema(&self, type_name: &str) -> String {
        let names = self.provider.data_source_names();
        if names.iter().any(|name| name == type_name) {
            return "its schema cannot be read".to_owned();
        }
        no_such_type(type_name, names)
    }

    async fn ask(&self, type_name: &str, arguments: &Value) -> Answer {
        let of = self.provider.type_of_data_source(type_name).ok_or_else(|| self.why_no_schema(type_name))?;
        if !matches!(arguments, Value::Map(_)) {
            return Err(NOT_A_MAP.to_owned());
        }
        let configuration = protocol::dynamic_value(packed::configuration(&checked(arguments, &of)?, &of)?);
        let request = Message::default().with(TYPE_NAME, type_name.to_owned()).with(CONFIG, configuration);
        let plugin = &self.instance.plugin;
        protocol::without_errors(&plugin.ask(method::VALIDATE_DATA_SOURCE, &request).await, VALIDATION_DIAGNOSTICS)?;
        let reply = plugin.ask(method::READ_DATA_SOURCE, &request).await;
        let reply = protocol::without_errors(&reply, read_reply::DIAGNOSTICS)?;
        let state = packed::decode(&protocol::packed(&reply, read_reply::NEW_STATE), &of);
        let state = state.filter(|state| *state != Value::Null && !state.holds_unknown());
        Ok(with_secrets(&state.ok_or("the provider gave no result")?, &of))
    }
}

/// The arguments in the schema's spelling.
fn checked(given: &Value, of: &Type) -> Answer {
    match (given, of) {
        (Value::Map(map), Type::Object(attributes)) => {
            let taken = || attributes.iter().filter(|(_, attribute)| !attribute.is_result);
            let argument = |(key, value): (&_, _)| {
                let found = taken().find(|(name, _)| **name == key || **name == snake_case(key));
                let (name, attribute) = found.ok_or_else(|| no_such_argument(key, taken().map(|(name, _)| name)))?;
                Ok((name.as_str(), checked(value, &attribute.of)?))
            };
            let checked: Value =
                map.iter().map(|(key, value)| argument((key.as_str(), value))).collect::<Result<_, String>>()?;
            let is_unset = |name: &str| checked.get(name).is_none_or(|value| *value == Value::Null);
            let missing = taken().find(|(name, attribute)| attribute.is_required && is_unset(name));
            missing.map(|(name, _)| missing_argument(name)).map_or(Ok(checked), Err)
        }
        (Value::List(items), Type::Sequence(element)) => items.iter().map(|item| checked(item, element)).collect(),
        (Value::Map(_), Type::Sequence(element)) => checked(given, element),
        _ => Ok(given.clone()),
    }
}

fn with_secrets(value: &Value, of: &Type) -> Value {
    match (value, of) {
        (Value::Map(map), Type::Object(attributes)) => {
            let marked = |name: &str, value: &Value| match attributes.get(name) {
                Some(attribute) if !attribute.is_sensitive || *value == Value::Null => {
                    with_secrets(value, &attribute.of)
                }
                _ => value.clone().into_secret(),
            };
            map.iter().map(|(name, value)| (name.clone(), marked(name, value))).collect()
        }
        (_, Type::Sequence(element) | Type::Map(element)) => value.map_children(|child| with_secrets(child, element)),
        _ => value.clone(),
    }
}
