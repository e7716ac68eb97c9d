//! Where a note lives in Pulumi: in one output, which no provider is shown.

use std::sync::Mutex;

use diffwarden_core::path::Naming;
use diffwarden_core::plan::{Action, Plan};
use diffwarden_core::value::Value;
use diffwarden_formats::pulumi::body::body;
use diffwarden_formats::pulumi::properties::{CLEAR_NOTE_KEY, NOTE_KEY, RAW_STATE_KEY, object};
use diffwarden_formats::pulumi::step::{State, Step, property_path, type_and_name};
use diffwarden_grpc::{Call, Channel, Message, Reply};
use diffwarden_run::notes::{self, Note, ReadBack, Restatement, Screened, Unnoted, Updated};
use diffwarden_run::steering::{ValueEdit, rewrite};
use diffwarden_support::sync::lock;
use foldhash::HashMap;

use super::diff::DiffResponse;
use super::protocol::{self as field, DIFF, Method, UPDATE, check, method, read, report};
use super::secrecy::{Form, Secrecy, as_secret, is_wrapped};
use super::wire::{properties, with_properties};
use super::{EngineRun, Progress};

/// A provider that is bridged from Terraform's keeps one of these, and reads only the outputs in its schema.
const SIGNS_OF_THE_BRIDGE: [&str; 3] = ["__defaults", "__meta", RAW_STATE_KEY];

/// Whether an object's provider is known to pass over an output that it does not know. Another may refuse the note or
/// see a change in it, when the engine runs without us.
fn tolerates_a_note(urn: &str, inputs: &Value, outputs: &Value) -> bool {
    let type_name = type_and_name(urn).unwrap_or_default().0;
    // Other providers have `__inputs` too, and a Helm release is compared in another way than a manifest.
    let is_manifest = type_name.starts_with("kubernetes:") && !type_name.starts_with("kubernetes:helm.sh/");
    let has = |key: &&str| outputs.get(key).or(inputs.get(key)).is_some();
    SIGNS_OF_THE_BRIDGE.iter().any(has) || (is_manifest && has(&"__inputs"))
}

/// An earlier release gave a note to every object with `__inputs`. For the bridge, a refresh may drop the signs.
fn has_note_by_mistake(urn: &str, inputs: &Value, outputs: &Value) -> bool {
    outputs.get("__inputs").is_some() && !tolerates_a_note(urn, inputs, outputs)
}

/// The engine keeps an output secret once it has been, so each form has a key of its own.
const KEYS: [(Form, &str); 2] = [(Form::Secret, NOTE_KEY), (Form::Clear, CLEAR_NOTE_KEY)];

fn find(outputs: &Value) -> Option<(Form, &Value)> {
    KEYS.into_iter().find_map(|(form, key)| Some((form, outputs.get(key)?)))
}

pub fn is_outdated(step: &Step, secrecy: &Secrecy, keeps_notes: bool) -> bool {
    let Some((old, (form, _))) = step.old_state.as_ref().and_then(|old| Some((old, find(&old.outputs)?))) else {
        return false;
    };
    let is_welcome = keeps_notes && !has_note_by_mistake(&step.urn, &old.inputs, &old.outputs);
    !is_welcome || secrecy.form_of_stored(&step.urn, &old.outputs, form) != form
}

/// A note as a call brought it.
pub struct Stored {
    text: String,
    form: Form,
    /// The outputs that it came with.
    state: Value,
}

impl Stored {
    pub fn open(self, provider_version: &str) -> Option<(Note, Form)> {
        Some((Note::open(&self.text, &self.state, provider_version)?, self.form))
    }
}

/// The notes of the objects that the engine has compared, by URN.
#[derive(Default)]
pub struct Notes(Mutex<HashMap<String, Note>>);

impl Notes {
    pub(super) fn remember(&self, urn: String, note: Option<Note>) {
        lock(&self.0).extend(note.map(|note| (urn, note)));
    }

    pub(super) fn get(&self, urn: &str) -> Option<Note> {
        lock(&self.0).get(urn).cloned()
    }

    pub fn add_to_plan(&self, plan: &mut Plan) {
        notes::add_to_plan(plan, |change| self.get(&change.address).filter(|_| change.metadata.deposed.is_none()));
    }
}

/// The call without the note in its old outputs, and that note.
pub fn take(call: Call, method: Method) -> Result<(Call, Option<Stored>), Reply> {
    let place = match method {
        Method::Check => check::OLD_OUTPUTS,
        Method::Diff | Method::Read | Method::Update | Method::Delete => field::OUTPUTS,
        Method::Setup | Method::Create | Method::Other => return Ok((call, None)),
    };
    if memchr::memmem::find(&call.message, NOTE_KEY.as_bytes()).is_none() {
        return Ok((call, None));
    }
    let request = call.decoded()?;
    let outputs = properties(&request, place)?;
    let stored = find(&outputs).and_then(|(form, note)| {
        // A provider that takes no secrets gets a secret note as plain text.
        let text = note.get("value").unwrap_or(note).as_str()?.to_owned();
        Some(Stored { text, form, state: object(&outputs) })
    });
    Ok((call.with(&with_properties(request, place, &with_output(&outputs, None))?), stored))
}

fn with_entry(map: &Value, key: &str, value: Option<Value>) -> Value {
    Value::Map(map.entries().updated([(key.into(), value)].into_iter()))
}

/// The outputs with this note and no other.
fn with_output(outputs: &Value, note: Option<(&Note, Form)>) -> Value {
    let (mut outputs, mut used) = (outputs.clone(), None);
    for (form, key) in KEYS {
        let text = note.filter(|(_, wanted)| *wanted == form).map(|(note, _)| Value::from(note.to_text().as_str()));
        used = used.or(text.as_ref().map(|_| key));
        outputs = with_entry(&outputs, key, if form == Form::Secret { text.map(as_secret) } else { text });
    }
    let recipe = outputs.get(RAW_STATE_KEY).map(|recipe| passing_over(recipe, used));
    with_entry(&outputs, RAW_STATE_KEY, recipe)
}

/// The bridge rebuilds Terraform's state from all outputs but those that its recipe lists. A strict provider would
/// refuse the note as an unknown attribute.
fn passing_over(recipe: &Value, key: Option<&str>) -> Value {
    if is_wrapped(recipe) {
        return with_entry(recipe, "value", recipe.get("value").map(|inner| passing_over(inner, key)));
    }
    let Some(of_object) = recipe.get("obj") else { return recipe.clone() };
    let others = of_object.get("ignored").map_or(&[][..], Value::items).iter();
    let others = others.filter(|name| KEYS.iter().all(|(_, ours)| name.as_str() != Some(ours)));
    let ignored: Value = others.cloned().chain(key.map(Value::from)).collect();
    with_entry(recipe, "obj", Some(with_entry(of_object, "ignored", Some(ignored).filter(|all| !all.is_empty()))))
}

fn add(reply: Message, place: u64, note: &Note, form: Form) -> Result<Message, Reply> {
    let outputs = with_output(&properties(&reply, place)?, Some((note, form)));
    with_properties(reply, place, &outputs)
}

/// The reply to a Read, with the note of its request, or with the one that is due.
pub fn refreshed(
    call: &Call,
    reply: Reply,
    note: Option<(Note, Form)>,
    due: Option<(&Due, &str)>,
    run: &EngineRun,
) -> Result<Reply, Reply> {
    let Some(form) = due.map(|((_, form), _)| *form).or(note.as_ref().map(|(_, form)| *form)) else { return Ok(reply) };
    let (request, message) = (call.decoded()?, reply.decoded()?);
    let (urn, outputs) = (request.text(field::URN), properties(&message, read::OUTPUTS)?);
    let (old_inputs, old_outputs) = (properties(&request, read::OLD_INPUTS)?, properties(&request, field::OUTPUTS)?);
    if message.bytes(field::ID).is_empty() || has_note_by_mistake(&urn, &old_inputs, &old_outputs) {
        return Ok(reply);
    }
    let (note, old, new) = (note.map(|(note, _)| note), object(&old_outputs), object(&outputs));
    let old = Some(&old).filter(|_| !run.is_mending());
    let note = match due {
        Some(((restatement, _), version)) => restatement.of_refresh(note, old, &new, version),
        None => note.map(|note| old.iter().fold(note, |note, old| note.refreshed(old, &new))),
    };
    let Some(note) = note else { return Ok(reply) };
    Ok(Reply::success(&add(message, read::OUTPUTS, &note, run.secrecy.form_of_stored(&urn, &outputs, form))?))
}

/// A note that the next refresh of its object is to write.
pub type Due = (Restatement, Form);

/// None if the note that an object has, or lacks, will do. `given` is what the program gave it.
pub fn due(unnoted: &Unnoted, step: &Step, note: Option<&Note>, given: &Value, secrecy: &Secrecy) -> Option<Due> {
    let (old, new) = step.old_state.as_ref().zip(step.new_state.as_ref())?;
    let form = secrecy.form_of_new(&step.urn, given, &new.inputs, &old.outputs)?;
    let ignored = new.ignore_changes.items().iter().filter_map(|path| Some(path.as_str()?.to_owned()));
    let code = as_noted(given, ignored, &new.inputs, form);
    Some((unnoted.restatement(note, Screened::whole(&code))?, form))
}

/// Whether a step shows that its old object may have a note.
pub fn may_be_noted(step: &Step) -> bool {
    let is_welcome = |old: &State| {
        tolerates_a_note(&step.urn, &old.inputs, &old.outputs)
            || (find(&old.outputs).is_some() && !has_note_by_mistake(&step.urn, &old.inputs, &old.outputs))
    };
    step.old_state.as_ref().is_some_and(is_welcome)
}

/// What a note says that the program gave. Under `ignoreChanges` the engine has put old inputs in the place of that.
fn as_noted(given: &Value, ignored: impl Iterator<Item = String>, inputs: &Value, form: Form) -> Value {
    let unset: Vec<ValueEdit> = ignored.map(|path| ValueEdit::Set(property_path(&path), Value::Null)).collect();
    let given = object(given).revealed();
    let configuration = rewrite(&given, &given, &unset, Naming::Camel);
    if form == Form::Clear { with_keys_of(&configuration, inputs) } else { configuration }
}

/// The engine marks a secret only under a key that the inputs have, so one that steering left out may be a secret.
fn with_keys_of(given: &Value, inputs: &Value) -> Value {
    let (Value::Map(given), Value::Map(inputs)) = (given, inputs) else {
        return if matches!(given, Value::Map(_)) { Value::Null } else { given.clone() };
    };
    given.zip(inputs).filter_map(|(key, given, input)| Some((key.clone(), with_keys_of(given?, input?)))).collect()
}

/// A real create or update that ended well.
pub struct Applied {
    action: Action,
    urn: String,
    id: String,
    /// As the engine made it.
    request: Message,
    /// As the provider got it.
    sent: Message,
    pub reply: Message,
    /// Where `sent` has the inputs, and `reply` the outputs.
    inputs_field: u64,
    outputs_field: u64,
    inputs: Value,
    outputs: Value,
    /// What the program gave, before any edit of ours.
    given: Value,
}

impl Applied {
    /// Reads a shim's report, and tells the run of it.
    pub fn record(action: Action, parts: &Message, run: &EngineRun) -> Result<Self, Reply> {
        let part = |field| parts.message(field).ok_or_else(Reply::undecodable);
        let (request, sent, reply) = (part(report::REQUEST)?, part(report::SENT)?, part(report::REPLY)?);
        let (urn, id, inputs_field, outputs_field) = match action {
            Action::Create => {
                (sent.text(field::CREATE_URN), reply.text(field::ID), field::CREATE_INPUTS, field::CREATE_OUTPUTS)
            }
            _ => (sent.text(field::URN), sent.text(field::ID), field::NEWS, field::UPDATE_OUTPUTS),
        };
        if action == Action::Create {
            run.with(&urn, |resource| resource.progress = Progress::Created);
        }
        let reply = run.with_kept_secrets_marked(&urn, reply, outputs_field)?;
        let (inputs, outputs) = (properties(&sent, inputs_field)?, properties(&reply, outputs_field)?);
        let given = run.ride_along_values.newest_inputs(&urn);
        Ok(Self { action, urn, id, request, sent, reply, inputs_field, outputs_field, inputs, outputs, given })
    }

    /// None if the object is to have no note.
    pub fn form_of_note(&self, secrecy: &Secrecy) -> Option<Form> {
        let Self { urn, id, given, inputs, outputs, .. } = self;
        let form = secrecy.form_of_new(urn, given, inputs, outputs);
        secrecy.note_outputs(urn, id, given, outputs);
        form.filter(|_| tolerates_a_note(urn, inputs, outputs))
    }

    /// The reply with a new note.
    pub async fn with_note(
        self,
        provider: &Channel,
        version: &str,
        run: &EngineRun,
        form: Form,
    ) -> Result<Message, Reply> {
        let (state, is_update) = (object(&self.outputs), self.action == Action::Update);
        let ignored = self.request.texts(UPDATE.ignore_changes).into_iter().filter(|_| is_update);
        let screened = Screened::whole(&as_noted(&self.given, ignored, &self.inputs, form));
        // Of the object that was updated or replaced.
        let (earlier, is_steered) = (run.notes.get(&self.urn), !run.decided(&self.urn).decisions.is_empty());
        let (updated, replaced) = if is_update { (earlier, None) } else { (None, earlier) };
        let old = if updated.is_some() { object(&properties(&self.sent, field::OUTPUTS)?) } else { Value::Null };
        let updated = updated.map(|note| Updated { note, state: &old, is_steered });
        let Some(mut note) = Note::new(updated, &state, &screened, version) else { return Ok(self.reply) };
        if let Some(replaced) = replaced.filter(|_| is_steered) {
            let (state, code) = (state.revealed(), as_noted(&self.given, std::iter::empty(), &self.inputs, form));
            note.inherit(&replaced.drift_in([&state, &code]), &state, &code);
        }
        let note = note.with_read_back(|| self.read_back(provider)).await;
        add(self.reply, self.outputs_field, &note, form)
    }

    /// Only the provider's Diff says which outputs count, so the objects are made as those of a preview are.
    async fn read_back(&self, provider: &Channel) -> Option<ReadBack> {
        let (type_name, name) = type_and_name(&self.urn)?;
        let ask = async |method, request: Message, [name_field, type_field]: [u64; 2]| {
            let request = request.with(field::ID, self.id.clone()).with(field::URN, self.urn.clone());
            let request = request.with(name_field, name.to_owned()).with(type_field, type_name.to_owned());
            provider.call(&Call::new(method, request.encode())).await.decoded().ok()
        };
        let inputs = self.sent.bytes(self.inputs_field);
        let request = Message::default().with(field::OUTPUTS, self.reply.bytes(self.outputs_field));
        let found = ask(method::READ, request.with(read::OLD_INPUTS, inputs.clone()), read::NAME_AND_TYPE).await?;
        let found = Some(found).filter(|found| !found.bytes(field::ID).is_empty())?;
        let request = Message::default().with(field::OUTPUTS, found.bytes(read::OUTPUTS));
        let request = request.with(field::NEWS, inputs.clone()).with(DIFF.old_inputs, inputs);
        let response = DiffResponse(ask(method::DIFF, request, field::DIFF_NAME_AND_TYPE).await?);

        let (outputs, action) = (properties(&found, read::OUTPUTS).ok()?, response.action(false));
        let objects = |inputs: Value, outputs: Value| {
            let new_state = Some(State { inputs: self.inputs.clone(), ..State::default() });
            let mut step =
                Step { old_state: Some(State { inputs, outputs, ..State::default() }), new_state, ..Step::default() };
            response.explain(&mut step);
            let body = body(&step, action);
            [body.before, body.after]
        };
        let old = [UPDATE.old_inputs, field::OUTPUTS].map(|place| properties(&self.sent, place).ok());
        let update = match old {
            [Some(inputs), Some(outputs)] if self.action == Action::Update => Some(objects(inputs, outputs)),
            _ => None,
        };
        let [found, wanted] = objects(self.inputs.clone(), outputs.clone());
        Some(ReadBack { state: object(&outputs), found, wanted, update })
    }
}
