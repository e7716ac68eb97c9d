//! Edits of what engines and providers send each other.

use bytes::Bytes;
use diffwarden_core::path::{Naming, Path};
use diffwarden_core::value::Value;
use diffwarden_grpc::Message;
use diffwarden_pulumi::proxy::wire::{properties, with_properties};
use diffwarden_run::steering::{ValueEdit, rewrite};
use diffwarden_terraform::proxy::packed;
use diffwarden_terraform::proxy::schema::Type;

/// An edit is refused, or gives bytes that decode, with every other attribute as it was.
///
/// The input is a path, a type, an old and a new object, each after a line of `--`. The objects are tried as
/// Terraform's msgpack and as Pulumi's protobuf, and the type as JSON and as a provider's schema.
pub fn wire(bytes: &[u8]) {
    const SEPARATOR: &[u8] = b"\n--\n";
    let ends = memchr::memmem::find_iter(bytes, SEPARATOR).chain([bytes.len()]);
    let parts = ends.scan(0, |start, end| Some(&bytes[std::mem::replace(start, end + SEPARATOR.len())..end]));
    let [path, of, old, new] = parts.collect::<Vec<_>>()[..] else { return };
    let Ok(path) = String::from_utf8_lossy(path).parse::<Path>() else { return };
    let message = |bytes| Message::decode(Bytes::copy_from_slice(bytes));
    let schemas = [5, 6].map(|protocol| Type::of_schema(&message(of)?, protocol));
    let values = [7.into(), "text".into(), Value::Null, Value::Unknown, Value::from_iter([("n", Value::from(1))])];
    for edit in values.map(|value| ValueEdit::Set(path.clone(), value)).into_iter().chain([ValueEdit::Keep(path)]) {
        schemas.iter().chain([&Type::from_json(of)]).flatten().for_each(|of| terraform(old, new, of, &edit));
        if let (Some(old), Some(new)) = (message(old), message(new)) {
            assert_eq!(Message::decode(new.encode()).as_ref(), Some(&new));
            pulumi(&old, new, &edit);
        }
    }
}

fn terraform(old: &[u8], new: &[u8], of: &Type, edit: &ValueEdit) {
    let edits = std::slice::from_ref(edit);
    let Ok(edited) = packed::edit(old, new, of, edits) else { return };
    let [old, new, edited] = [old, new, &edited].map(|bytes| packed::decode(bytes, of).unwrap());
    let wanted = rewrite(&old, &new, edits, Naming::Snake);
    for (key, planned, wanted) in new.entries().zip(wanted.entries()) {
        // An edited attribute may be converted to its type, but it must not be passed over.
        assert!(if planned == wanted { edited.get(key) == planned } else { edited.get(key).is_some() }, "{key}");
    }
}

fn pulumi(old: &Message, new: Message, edit: &ValueEdit) {
    const FIELD: u64 = 1;
    let (Ok(old), Ok(planned)) = (properties(old, FIELD), properties(&new, FIELD)) else { return };
    let wanted = rewrite(&old, &planned, std::slice::from_ref(edit), Naming::Camel);
    let sent = Message::decode(with_properties(new, FIELD, &wanted).ok().unwrap().encode()).unwrap();
    if matches!(wanted, Value::Map(_)) && !wanted.holds_unknown() {
        assert_eq!(properties(&sent, FIELD).ok().unwrap(), wanted);
    }
}
