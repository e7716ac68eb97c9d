//! Plans, and the saved plan.

use std::sync::Arc;

use diffwarden_core::plan::Plan;
use diffwarden_core::steer::Subject;
use diffwarden_core::value::Value;
use diffwarden_formats as formats;
use diffwarden_formats::json::{Fault, Json, Source};
use diffwarden_support::files;
use diffwarden_terraform::saved_plan;
use serde::de::IgnoredAny;

/// Our scan agrees with serde_json, and whatever is read as a plan answers every question.
pub fn framing(bytes: &[u8]) {
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| text.starts_with('{')) {
        agrees_with_serde(&Arc::new(text.to_owned()));
    }
    formats::parse("fuzzed", Ok(bytes.to_vec())).iter().flat_map(|input| &input.plan).for_each(question);
}

fn agrees_with_serde(text: &Arc<String>) {
    let mut theirs = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let their_end = theirs.next().unwrap().ok().map(|_| theirs.byte_offset());
    // Small pieces, so that short inputs are cut up as large plans are.
    for size in [16, 64, 1 << 20] {
        let ours = Source::scan_in_pieces_of(size, text, 0);
        if !matches!(ours, Err(Fault::TooDeep)) {
            assert_eq!(ours.as_ref().ok().map(|source| source.root().as_str().len()), their_end);
            ours.iter().for_each(has_the_same_value);
        }
    }
}

fn has_the_same_value(source: &Source) {
    let (Ok(ours), Ok(theirs)) = (source.root().value(), source.root().parse::<Value>()) else { return };
    assert_eq!(walked(source.root()), ours);
    // serde_json takes an object with this one key for a number.
    assert!(ours == theirs || ours.to_string().contains("$serde_json"));
}

/// The value, found through the outline.
fn walked(json: Json<'_>) -> Value {
    match (json.items(), json.entries()) {
        (Ok(items), _) => items.map(walked).collect(),
        (_, Ok(entries)) => entries.map(Result::unwrap).map(|(key, value)| (key, walked(value))).collect(),
        _ => json.value().unwrap(),
    }
}

fn question(plan: &Plan) {
    for id in plan.ids() {
        assert!(plan.dependencies(id).iter().all(|&needed| plan.dependents(needed).contains(&id)));
        assert!(plan.ancestors(id).chain(plan.provider(id)).all(|other| plan.ids().contains(&other)));
        plan.last_applied(id);
        for delta in plan.view(id).deltas() {
            Subject { plan, id, settled: &[] }.is_providers_own(delta);
            plan.sources(id, &delta.path);
            plan.view(id).forces_replacement(&delta.path);
            delta.embedded();
        }
    }
}

/// A saved plan is refused, or is usable and written again without loss. The bytes are tried with a checksum too.
pub fn saved_plan(bytes: &[u8]) {
    let head = format!(r#"{{"diffwarden_plan":1,"sha256":"{}","contents":"#, files::sha256(bytes.trim_ascii()));
    for file in [bytes, &[head.as_bytes(), bytes, b"}"].concat()] {
        let Ok(mut saved) = saved_plan::open(file) else { continue };
        assert_eq!(
            saved_plan::open(&saved.to_bytes().unwrap()).unwrap().steering_plan.objects,
            saved.steering_plan.objects
        );
        saved.as_written().iter().for_each(question);
        saved.steering_plan = saved.steering_plan.with_twins_marked();
        for object in &saved.steering_plan.objects {
            saved.steering_plan.new_object(&object.type_name, &object.new_configuration).ok();
            saved.steering_plan.existing(&object.type_name, &object.configuration, &object.configuration).ok();
            saved.steering_plan.late_unknowns(&object.type_name);
        }
    }
}
