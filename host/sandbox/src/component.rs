//! A file of policies. It is compiled only if a plan needs it.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::files;
use wasmtime::component::{HasSelf, Linker};

use super::bindings::{Policy, PolicyPre};
use super::imports::Guest;
use super::{Declaration, Instance, cache, engine, limits, manifest, wasi};

/// A built-in component, and its native code. In a static, the bytes are linked in once.
macro_rules! embedded {
    ($name:literal) => {{
        static BYTES: [&[u8]; 2] = [
            include_bytes!(concat!("../../../policies/", $name, ".wasm")),
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".cwasm")),
        ];
        static COMPONENT: OnceLock<Result<Arc<Component>>> = OnceLock::new();
        COMPONENT
            .get_or_init(|| Component::read("built-in".to_owned(), BYTES[0].into(), Some(BYTES[1])).map(Arc::new))
            .clone()
    }};
}

pub struct Component {
    /// Where it came from, for messages.
    pub source: String,
    pub declarations: Vec<Declaration>,
    wasm: Cow<'static, [u8]>,
    /// Only a built-in one has it.
    native: Option<&'static [u8]>,
    linked: OnceLock<Result<PolicyPre<Guest>>>,
}

impl Component {
    pub fn builtin() -> Result<Arc<Self>> {
        embedded!("builtin")
    }

    /// The interpreter is a component of its own, so that a run without CEL does not load it.
    pub fn cel() -> Result<Arc<Self>> {
        embedded!("cel")
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::new(path.display().to_string(), files::read(path, limits::LARGEST_COMPONENT)?.into())
    }

    pub fn new(source: String, wasm: Cow<'static, [u8]>) -> Result<Self> {
        Self::read(source, wasm, None)
    }

    fn read(source: String, wasm: Cow<'static, [u8]>, native: Option<&'static [u8]>) -> Result<Self> {
        if wasm.len() as u64 > limits::LARGEST_COMPONENT {
            return Err(files::too_large(limits::LARGEST_COMPONENT).at(source));
        }
        let mut component = Self { source, declarations: Vec::new(), wasm, native, linked: OnceLock::new() };
        let manifest = match manifest::find(&component.wasm).at(&component.source)? {
            Some(embedded) => embedded.to_vec(),
            None => component.describe()?.into_bytes(),
        };
        component.declarations = manifest::parse(&manifest).at(&component.source)?;
        Ok(component)
    }

    pub fn is_builtin(&self) -> bool {
        self.native.is_some()
    }

    pub fn digest(&self) -> String {
        files::sha256(&self.wasm)
    }

    pub fn size(&self) -> usize {
        self.wasm.len()
    }

    /// The component's bytes with its manifest embedded, so that reading it needs no compiling.
    pub fn with_manifest(&self) -> Result<Vec<u8>> {
        Ok(manifest::embed(&self.wasm, &self.describe()?))
    }

    fn describe(&self) -> Result<String> {
        self.prepare()?;
        Instance::new(self).and_then(|mut instance| instance.describe()).map_err(|stop| {
            Failure::new(format!("it could not list its policies: {}", stop.message), "Report this to its author.")
                .at(&self.source)
        })
    }

    /// Compiles and links. Call it before judging threads need the component, since compiling uses them all.
    pub fn prepare(&self) -> Result<()> {
        self.linked().map(drop)
    }

    pub(super) fn linked(&self) -> Result<&PolicyPre<Guest>> {
        self.linked.get_or_init(|| self.link().at(&self.source)).as_ref().map_err(Failure::clone)
    }

    fn link(&self) -> Result<PolicyPre<Guest>> {
        let engine = engine()?;
        let compile = || cache::compile(engine, manifest::without_section(&self.wasm), &self.source);
        let compiled = self.precompiled(engine).map_or_else(compile, Ok)?;
        let link = || {
            let mut linker = Linker::new(engine);
            Policy::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
            wasi::add_to_linker(&mut linker, &compiled)?;
            PolicyPre::new(linker.instantiate_pre(&compiled)?)
        };
        link().map_err(|error| {
            let remedy = "If it was built for a newer diffwarden, upgrade diffwarden. Otherwise rebuild it against wit/policy.wit.";
            Failure::new(format!("it does not fit this diffwarden's policy contract: {error:#}"), remedy)
        })
    }

    #[allow(unsafe_code)]
    fn precompiled(&self, engine: &wasmtime::Engine) -> Option<wasmtime::component::Component> {
        // SAFETY: our build script made these bytes with this same wasmtime.
        unsafe { wasmtime::component::Component::deserialize(engine, self.native?) }.ok()
    }
}
