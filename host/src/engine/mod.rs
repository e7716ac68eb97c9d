//! Everything that knows an engine. Each has one folder.

pub mod pulumi;
pub mod terraform;

use std::sync::Arc;

use diffwarden_core::type_name::TypeName;

/// Shares one `TypeName` among the changes of a type.
#[derive(Default)]
struct TypeNames(foldhash::HashMap<String, Arc<TypeName>>);

impl TypeNames {
    fn get(&mut self, spelt: &str) -> Arc<TypeName> {
        if let Some(known) = self.0.get(spelt) {
            return known.clone();
        }
        self.0.entry(spelt.to_owned()).or_insert_with(|| Arc::new(TypeName::new(spelt))).clone()
    }
}
