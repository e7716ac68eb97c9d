//! Writes the table of the attributes that the providers' schemas declare as sets.

use crate::schemas::{Schemas, Shape};
use crate::{Result, read};

pub const FILE: &str = "policies/noise/schema-sets.toml";

const HEAD: &str = "\
# Written by `scripts/build-policies schema-sets`. Do not edit it.
#
# More rows of the `spellings` policy: the inputs, up to three names deep, that the AWS and Kubernetes providers
# declare as sets. Terraform sorts these itself; Pulumi shows them as lists.
";

const COVERED: [&str; 2] = ["aws_", "kubernetes_"];
const LEFT_OUT: [&str; 2] = ["aws_lexv2models_", "aws_quicksight_"];
const MOST_NAMES: usize = 3;

pub fn table(schemas: &Schemas) -> String {
    let mut rules = String::new();
    for (name, shape) in schemas.types.iter().map(|(name, shape)| (name.as_str(), shape)) {
        let is_in = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let paths = if is_in(&COVERED) && !is_in(&LEFT_OUT) { sets(shape, MOST_NAMES) } else { Vec::new() };
        if !paths.is_empty() {
            rules +=
                &format!("    {{ policy = \"equivalent\", as = \"set\", types = [{name:?}], paths = {paths:?} }},\n");
        }
    }
    format!("{HEAD}\nrules = [\n{rules}]\n")
}

pub fn check(schemas: &Schemas) -> Result<()> {
    if read(FILE)? != table(schemas).as_bytes() {
        return Err(format!("{FILE} is not what the schemas give. Run scripts/build-policies schema-sets.").into());
    }
    Ok(())
}

/// The paths of the sets in an object.
fn sets(object: &Shape, names_left: usize) -> Vec<String> {
    let (Shape::Object(fields), 1..) = (object, names_left) else { return Vec::new() };
    let mut paths = Vec::new();
    for (name, field) in fields.iter().filter(|(_, field)| !field.is_output) {
        paths.extend(matches!(field.shape, Shape::List { is_set: true, .. }).then(|| name.clone()));
        let (inner, step) = match &field.shape {
            Shape::List { element, is_single, .. } => (&**element, if *is_single { "" } else { "[*]" }),
            other => (other, ""),
        };
        paths.extend(sets(inner, names_left - 1).iter().map(|rest| format!("{name}{step}.{rest}")));
    }
    paths
}
