//! Turns the tables in `noise/` into static Rust data.
//!
//! Every batch of changes gets a fresh instance, which would otherwise have to parse and index them again.

#[path = "src/noise/names.rs"]
#[allow(dead_code, reason = "only the hashes are needed here")]
mod names;

use std::cmp::Reverse;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

use toml::{Table, Value};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=noise");
    let folder = env::var("OUT_DIR")?;
    let spellings = [spellings("spellings", "CURATED")?, spellings("schema-sets", "SCHEMA_SETS")?];
    fs::write(Path::new(&folder).join("spellings.rs"), spellings.concat())?;
    let owned = ["autoscaled", "auto-upgraded", "foreign-tags", "inline-lists"].into_iter().map(owned);
    Ok(fs::write(Path::new(&folder).join("owned.rs"), owned.collect::<Result<String>>()?)?)
}

/// Converts each rule of a table. A key that `convert` does not take is an error, since it would have no effect.
fn read<T>(table: &str, policy: &str, convert: impl Fn(&mut Keys) -> Result<T>) -> Result<Vec<T>> {
    let wrong = |cause: String| format!("policies/noise/{table}.toml: {cause}. Correct it as docs/noise.md shows.");
    let text = fs::read_to_string(format!("noise/{table}.toml")).map_err(|error| wrong(error.to_string()))?;
    let file: Table = text.parse().map_err(|error: toml::de::Error| wrong(error.to_string()))?;
    let rules: Vec<Table> = Keys(file).take("rules").map_err(|error| wrong(error.to_string()))?;
    let convert = |mut keys: Keys| -> Result<T> {
        if keys.required("policy")? != policy {
            return Err(format!("its `policy` is not \"{policy}\"").into());
        }
        let converted = convert(&mut keys)?;
        keys.finish().map(|()| converted)
    };
    let numbered = (1..).zip(rules);
    numbered
        .map(|(at, rule)| convert(Keys(rule)).map_err(|error| wrong(format!("rule {at}: {error}")).into()))
        .collect()
}

/// The rules, and one row for each of their paths, sorted by the hash of the path's last name.
fn spellings(table: &str, name: &str) -> Result<String> {
    let rules = read(table, "equivalent", |keys| {
        let (types, kind, when) = (keys.list("types")?, keys.required("as")?, keys.conditions("when")?);
        let argument = keys.0.remove("value").or_else(|| keys.0.remove("hash")).as_ref().map(json);
        let rule = format!("Rule {{ types: &{types:?}, kind: {kind:?}, argument: {argument:?}, when: &{when:?} }}");
        Ok((rule, keys.list("paths")?))
    })?;
    let (mut code, mut rows) = (String::new(), Vec::new());
    for (number, (rule, paths)) in rules.iter().enumerate() {
        code += &format!("static {name}_{number}: Rule = {rule};\n");
        // A difference is matched by the names along its path, so steps into a list play no part.
        for path in paths.iter().map(|path| path.replace("[*]", "")) {
            let hash = names::hash(last_name(&path));
            let row = format!("Row {{ last_name: {hash}, path: {path:?}, rule: &{name}_{number} }},\n");
            rows.push((hash, Reverse(rows.len()), row));
        }
    }
    // Of two rows for one place the later is tried first, so `json` gives the reason before `iam-policy`.
    rows.sort();
    Ok(format!("{code}pub static {name}: &[Row] = &[\n{}];\n", rows.into_iter().map(|row| row.2).collect::<String>()))
}

fn owned(table: &str) -> Result<String> {
    let rows = read(table, "owned", |keys| {
        let (types, paths) = (keys.list("types")?, keys.list("paths")?);
        let last_names = paths.iter().fold(0, |bits, path| bits | names::name_bit(last_name(&path.replace("[*]", ""))));
        let (keep, when, unless) = (keep(keys)?, keys.conditions("when")?, keys.conditions("unless")?);
        let owner = keys.take::<Option<Table>>("owner")?.map_or(Ok("None".to_owned()), |table| owner(Keys(table)))?;
        let (min, max): (Option<String>, Option<String>) = (keys.take("min")?, keys.take("max")?);
        let (because, is_only_alone): (String, bool) = (keys.take("reason")?, keys.take("only_alone")?);
        Ok(format!(
            "Row {{ types: &{types:?}, paths: &{paths:?}, last_names: {last_names}, keep: Keep::{keep}, \
             when: &{when:?}, unless: &{unless:?}, owner: {owner}, min: {min:?}, max: {max:?}, \
             because: {because:?}, is_only_alone: {is_only_alone} }},\n"
        ))
    })?;
    Ok(format!("pub static {}: &[Row<'static>] = &[\n{}];\n", table.to_uppercase().replace('-', "_"), rows.concat()))
}

fn keep(keys: &mut Keys) -> Result<String> {
    let globs = |keys: &mut Keys| keys.take("matching").map(|globs: Option<String>| globs.unwrap_or("*".to_owned()));
    Ok(match keys.required("keep")?.as_str() {
        "count" => "Count".to_owned(),
        "size" => "Size".to_owned(),
        "version" => format!("Version {{ major_parts: {} }}", keys.take::<Option<u8>>("major_parts")?.unwrap_or(2)),
        "keys" => format!("Keys({:?})", globs(keys)?),
        "entries" => format!("Entries {{ by: {:?}, globs: {:?} }}", keys.take::<String>("by")?, globs(keys)?),
        other => return Err(format!("`{other}` is nothing to keep").into()),
    })
}

fn owner(mut keys: Keys) -> Result<String> {
    let (type_name, found_by) = (keys.required("type")?, (keys.required("path")?, keys.required("equals")?));
    let (when, unless) = (keys.conditions("when")?, keys.conditions("unless")?);
    keys.finish()?;
    Ok(format!(
        "Some(Owner {{ type_name: {type_name:?}, found_by: {found_by:?}, when: &{when:?}, unless: &{unless:?} }})"
    ))
}

/// The last step of a dotted pattern that is no wildcard. Empty if there is none.
fn last_name(pattern: &str) -> &str {
    pattern.rsplit('.').find(|step| !step.starts_with('*')).unwrap_or_default()
}

fn json(value: &Value) -> String {
    let field = |(key, value): (&String, &Value)| format!("{key:?}:{}", json(value));
    match value {
        Value::String(text) => format!("{text:?}"),
        Value::Array(items) => format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(",")),
        Value::Table(fields) => format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(",")),
        scalar => scalar.to_string(),
    }
}

/// The keys of a rule that have not been read yet.
struct Keys(Table);

impl Keys {
    /// The type's default stands for a key that is left out.
    fn take<T: Default + serde::de::DeserializeOwned>(&mut self, key: &str) -> Result<T> {
        let value = self.0.remove(key).map(Value::try_into).transpose();
        Ok(value.map_err(|error| format!("`{key}`: {}", error.message()))?.unwrap_or_default())
    }

    fn required(&mut self, key: &str) -> Result<String> {
        self.take::<Option<String>>(key)?.ok_or_else(|| format!("it lacks `{key}`").into())
    }

    fn list(&mut self, key: &str) -> Result<Vec<String>> {
        let list: Vec<String> = self.take(key)?;
        if list.is_empty() { Err(format!("it lacks `{key}`").into()) } else { Ok(list) }
    }

    /// Each path, with the text that is wanted there.
    fn conditions(&mut self, key: &str) -> Result<Vec<(String, String)>> {
        let condition = |(path, wanted)| match wanted {
            Value::String(text) => Ok((path, text)),
            Value::Boolean(_) | Value::Integer(_) => Ok((path, wanted.to_string())),
            _ => Err(format!("`{path}` in `{key}` is not a text, a flag or a whole number").into()),
        };
        self.take::<Table>(key)?.into_iter().map(condition).collect()
    }

    fn finish(self) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |key| Err(format!("a built-in row cannot have `{key}`").into()))
    }
}
