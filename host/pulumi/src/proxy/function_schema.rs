//! The functions in a package's schema, under their own tokens and under Terraform's names.

use std::collections::BTreeMap;

use diffwarden_core::path::snake_case;
use diffwarden_core::type_name::TypeName;
use diffwarden_core::value::Value;
use diffwarden_run::data_sources::{Answer, NOT_A_MAP, missing_argument, no_such_argument, no_such_type};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schema {
    functions: BTreeMap<String, Signature>,
    types: BTreeMap<String, Shape>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Signature {
    inputs: Shape,
    #[serde(alias = "returnType")]
    outputs: Shape,
}

/// An object, a property or a type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Shape {
    properties: BTreeMap<String, Shape>,
    required: Vec<String>,
    items: Option<Box<Shape>>,
    additional_properties: Option<Box<Shape>>,
    #[serde(rename = "$ref")]
    reference: String,
    secret: bool,
}

pub struct Function<'a> {
    pub token: &'a str,
    signature: &'a Signature,
    schema: &'a Schema,
    /// It was asked for by Terraform's name, so its result is spelt that way too.
    is_snake: bool,
}

/// The type that a function reads: `aws:ecs/getService:getService` reads an `aws:ecs:Service`.
fn type_read_by(token: &str) -> Option<TypeName> {
    let (module, name) = token.rsplit_once(':')?;
    Some(TypeName::new(&format!("{module}:{}", name.strip_prefix("get")?)))
}

impl Schema {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(json).map_err(|error| format!("its schema cannot be read: {error}"))
    }

    pub fn function(&self, name: &str) -> Result<Function<'_>, String> {
        let is_snake = !name.contains(':');
        let is_it = |token: &str| {
            token == name
                || (is_snake
                    && !name.contains(['*', '?'])
                    && type_read_by(token).is_some_and(|read| read.matches(name)))
        };
        match self.functions.iter().filter(|(token, _)| is_it(token)).collect::<Vec<_>>()[..] {
            [(token, signature)] => Ok(Function { token, signature, schema: self, is_snake }),
            [(one, _), (other, _), ..] => Err(format!("it may mean {one} or {other}. Name the function by its token")),
            [] if is_snake => Err(no_such_type(
                name,
                self.functions.keys().filter_map(|token| Some(type_read_by(token)?.as_snake().to_owned())),
            )),
            [] => Err(no_such_type(name, self.functions.keys())),
        }
    }

    fn resolved<'a>(&'a self, shape: &'a Shape) -> &'a Shape {
        shape
            .reference
            .strip_prefix("#/types/")
            .and_then(|token| self.types.get(&token.replace("%2F", "/")))
            .unwrap_or(shape)
    }
}

impl Function<'_> {
    /// The arguments in the schema's spelling.
    pub fn arguments(&self, given: &Value) -> Answer {
        match given {
            Value::Map(_) => self.fields(given, &self.signature.inputs),
            _ => Err(NOT_A_MAP.to_owned()),
        }
    }

    fn spelt(&self, name: &str) -> String {
        if self.is_snake { snake_case(name) } else { name.to_owned() }
    }

    fn fields(&self, given: &Value, shape: &Shape) -> Answer {
        let spelt = |name: &String| self.spelt(name);
        let argument = |key: &str, value| {
            let forms = [key.to_owned(), format!("{key}s"), format!("{key}es")].map(|form| snake_case(&form));
            let found =
                forms.iter().find_map(|form| shape.properties.iter().find(|(name, _)| snake_case(name) == *form));
            let (name, property) = found.ok_or_else(|| no_such_argument(key, shape.properties.keys().map(spelt)))?;
            Ok((name.as_str(), self.checked(value, property)?))
        };
        let set = given.entries().iter().filter(|(_, value)| **value != Value::Null);
        let checked: Value = set.map(|(key, value)| argument(key, value)).collect::<Result<_, String>>()?;
        let missing = shape.required.iter().find(|name| checked.get(name).is_none());
        missing.map_or(Ok(checked), |name| Err(missing_argument(&spelt(name))))
    }

    /// A block is a list of one in Terraform, and may be either here.
    fn checked(&self, given: &Value, shape: &Shape) -> Answer {
        let shape = self.schema.resolved(shape);
        match (given, &shape.items) {
            (Value::List(items), Some(each)) => items.iter().map(|item| self.checked(item, each)).collect(),
            (Value::Map(_), Some(each)) => Ok(Value::from_iter([self.checked(given, each)?])),
            _ if shape.properties.is_empty() => Ok(given.clone()),
            (Value::List(items), None) if items.len() == 1 => self.checked(&items[0], shape),
            (Value::Map(_), None) => self.fields(given, shape),
            _ => Ok(given.clone()),
        }
    }

    pub fn result(&self, result: &Value) -> Value {
        self.with_secrets(result, &self.signature.outputs)
    }

    fn with_secrets(&self, value: &Value, shape: &Shape) -> Value {
        let (is_secret, shape) = (shape.secret && *value != Value::Null, self.schema.resolved(shape));
        let field = |name: &str, value: &Value| match shape.properties.get(name) {
            Some(property) => (self.spelt(name), self.with_secrets(value, property)),
            None => (name.to_owned(), value.clone()),
        };
        let marked = match (value, shape.items.as_ref().or(shape.additional_properties.as_ref())) {
            (Value::List(_) | Value::Map(_), Some(each)) => value.map_children(|child| self.with_secrets(child, each)),
            (Value::Map(map), None) => map.iter().map(|(name, value)| field(name, value)).collect(),
            _ => value.clone(),
        };
        if is_secret { marked.into_secret() } else { marked }
    }
}

#[test]
fn a_function_is_found_checked_and_masked_in_terraforms_spelling() {
    use crate::testing::value;
    let schema = serde_json::json!({
        "types": {"aws:rds/Filter:Filter": {"properties": {"keyName": {}, "token": {"secret": true}}}},
        "functions": {"aws:rds/getInstance:getInstance": {
            "inputs": {"properties": {"dbName": {}, "filters": {"items": {"$ref": "#/types/aws:rds%2FFilter:Filter"}}}, "required": ["dbName"]},
            "outputs": {"properties": {"myTags": {"additionalProperties": {}}, "filter": {"$ref": "#/types/aws:rds/Filter:Filter"}}},
        }},
    });
    let schema = Schema::parse(schema.to_string().as_bytes()).unwrap();
    let (function, json) =
        (schema.function("aws_db_instance").unwrap(), |text| value(&serde_json::from_str(text).unwrap()));
    let arguments = |text| function.arguments(&json(text)).map_or_else(|cause| cause, |checked| checked.to_string());
    assert_eq!(arguments(r#"{"db_name": 1, "filter": {"key_name": 2}}"#), r#"{"dbName":1,"filters":[{"keyName":2}]}"#);
    assert_eq!(arguments(r#"{"db_nmae": 1}"#), "it takes no argument `db_nmae`. Did you mean `db_name`?");
    assert_eq!(arguments("{}"), "it needs the argument `db_name`");
    let result = function.result(&json(r#"{"myTags": {"keyName": 1}, "filter": {"keyName": 1, "token": "t"}}"#));
    assert_eq!(result, json(r#"{"my_tags": {"keyName": 1}, "filter": {"key_name": 1, "token": {"$secret": "t"}}}"#));
    assert!(schema.function("aws_db_instanse").err().unwrap().ends_with("Did you mean `aws_db_instance`?"));
    assert!(schema.function("aws_*").is_err());
}
