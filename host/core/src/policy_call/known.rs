//! The reads that end a call with "cannot tell" where a hidden value is in the way.

use super::{PolicyCall, Result, Side};
use crate::decision::{Decision, Kind};
use crate::grant::Permission;
use crate::path::{Path, Site, Step, lookup};
use crate::plan::{Answer, ChangeId};
use crate::value::Value;

/// The reason of the veto that stands for whatever the policy would have said.
pub const UNDECIDED: &str = "it may object to this";

/// What kept a policy from finishing its call.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub why: String,
    /// An unknown that the resource's own code gives is in the way. It is known before the provider's call.
    pub is_known_later: bool,
}

/// An unknown or a secret that a read has met.
struct Hidden {
    side: Side,
    path: Path,
    is_unknown: bool,
}

impl PolicyCall {
    /// `side` is `Before` or `After`.
    pub fn known(&mut self, id: ChangeId, side: Side, path: &str) -> Result<Option<Value>> {
        let mut value = self.value(id, side, path)?;
        self.note(Some(id), format_args!("known_{}({path})", side.choose("before", "after")), &value);
        if value.as_ref().is_some_and(Value::holds_secret) && self.require(&Permission::Secrets, id).is_ok() {
            // `reveal` does not lead into a text of JSON, so nothing there is no proof of absence.
            let revealed = self.reveal(id, side, path)?;
            if revealed.is_some() || !self.leads_into_a_text(id, side, &path.parse()?) {
                value = revealed;
            }
        }
        let mut hidden = Vec::new();
        match &value {
            Some(value) if !value.holds_hidden() => {}
            Some(value) => collect(value, side, path.parse()?, &mut hidden),
            // A pick passes over an element whose field is hidden.
            None => hidden = self.hiding(id, path, &[side])?,
        }
        self.stop_at(id, &hidden).map(|()| value)
    }

    pub fn known_find(&mut self, id: ChangeId, pattern: &str) -> Result<Vec<String>> {
        let found = self.find(id, pattern)?;
        self.note(Some(id), format_args!("known_find({pattern})"), &found);
        let mut hidden = self.hiding(id, pattern, &[Side::After, Side::Before])?;
        let view = self.view_of(id);
        let locator = view.locator();
        let inside = locator.find(&pattern.parse()?).into_iter().filter(|site| site.concealed);
        hidden.extend(inside.flat_map(|site| hidden_at(&site, &[Side::After, Side::Before])));
        self.work += locator.visited();
        self.stop_at(id, &hidden).map(|()| found)
    }

    /// It always stops the policy.
    pub fn cannot_tell(&mut self, why: &str) -> Result<()> {
        self.stop(why, false)
    }

    fn leads_into_a_text(&mut self, id: ChangeId, side: Side, path: &Path) -> bool {
        let view = self.view_of(id);
        let object = side.choose(&view.before, &view.after).revealed();
        (0..path.0.len()).any(|end| matches!(lookup(&object, &Path(path.0[..end].to_vec())), Some(Value::Text(_))))
    }

    fn hiding(&mut self, id: ChangeId, pattern: &str, sides: &[Side]) -> Result<Vec<Hidden>> {
        let view = self.view_of(id);
        let locator = view.locator();
        let sites = locator.hiding(&pattern.parse()?);
        self.work += locator.visited();
        Ok(sites.iter().flat_map(|site| hidden_at(site, sides)).collect())
    }

    fn stop_at(&mut self, id: ChangeId, hidden: &[Hidden]) -> Result<()> {
        let comes_later = |one: &&Hidden| {
            let is_own = id == self.subject && one.side == Side::After && one.is_unknown;
            is_own && self.configured(id, &one.path.to_string()) != Ok(Answer::No)
        };
        let later = hidden.iter().find(comes_later);
        let Some(Hidden { side, path, is_unknown }) = later.or(hidden.first()) else { return Ok(()) };
        let owner = if id == self.subject { String::new() } else { format!("{}: ", self.plan[id].address) };
        let place = format!("{}.{path}", side.choose("before", "after"));
        let state = if *is_unknown { "is not known yet" } else { "is secret" };
        self.stop(&format!("{owner}{} {state}", place.trim_end_matches('.')), later.is_some())
    }

    fn stop(&mut self, why: &str, is_known_later: bool) -> Result<()> {
        // What it has decided so far, it would decide whatever the value. But half of a shift would push objects out.
        self.record_json_edits();
        self.call_result.on_entries.retain(|(_, decision)| matches!(decision.kind, Kind::Veto | Kind::Warn));
        let veto = self.config.decision(Kind::Veto, None, UNDECIDED.to_owned());
        self.call_result.decisions.push(Decision { in_doubt: true, ..veto });
        self.call_result.doubt = Some(Doubt { why: self.printable(why), is_known_later });
        Err(format!("it cannot tell: {why}"))
    }
}

fn hidden_at(site: &Site<'_>, sides: &[Side]) -> Vec<Hidden> {
    let on_side = |&side: &Side| {
        let value = side.choose(site.old, site.new).filter(|value| value.is_hidden())?;
        Some(Hidden { side, path: site.path.clone(), is_unknown: value.holds_unknown() })
    };
    sides.iter().filter_map(on_side).collect()
}

/// A path ends at a list of several elements, whose positions may be others in the code.
fn collect(value: &Value, side: Side, path: Path, hidden: &mut Vec<Hidden>) {
    match (value, value.items()) {
        _ if !value.holds_hidden() => {}
        (Value::Map(map), _) => {
            map.iter().for_each(|(key, part)| collect(part, side, path.join(Step::Key(key.clone())), hidden));
        }
        (_, [only]) => collect(only, side, path.join(Step::Index(0)), hidden),
        _ => hidden.push(Hidden { side, is_unknown: value.holds_unknown(), path }),
    }
}
