//! Finds the code that declares a resource. Files are read only when a report asks.

mod hcl;

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use diffwarden_core::plan::Change;
use diffwarden_formats::terraform::address::{modules, split, without_keys};
use foldhash::HashMap;

use self::hcl::Module;
use super::Judged;

pub struct Position {
    /// From the root of the repository, which is how CI systems name files.
    pub file: String,
    pub line: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

pub struct Sources {
    root: PathBuf,
    modules: RefCell<HashMap<PathBuf, Rc<Module>>>,
    positions: RefCell<HashMap<PathBuf, Option<String>>>,
}

impl Sources {
    pub fn new() -> Self {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).to_owned();
        Self { root, modules: RefCell::default(), positions: RefCell::default() }
    }

    /// The code is beside the plan, or else in the working folder.
    pub fn find(&self, input: &Judged, change: &Change, attribute: Option<&str>) -> Option<Position> {
        let mut folders = input.folder.as_deref().into_iter().chain([Path::new(".")]);
        if let Some((file, line)) = &change.metadata.source {
            return folders.find_map(|folder| self.position(&folder.join(file), *line));
        }
        let root = folders.find(|folder| !self.module(folder).is_empty())?;
        self.block(root, change.metadata.trigger.as_ref().map_or(&change.address, |on| &on.action), attribute)
    }

    /// A resource that is gone, or whose module comes from elsewhere, is found at the module's call.
    fn block(&self, root: &Path, address: &str, attribute: Option<&str>) -> Option<Position> {
        let (mut folder, mut nearest) = (root.to_owned(), None);
        for call in modules(address) {
            let module = self.module(&folder);
            let Some(block) = module.get(&format!("module.{}", call.name)) else { return nearest };
            nearest = self.position(&block.file, block.line).or(nearest);
            match block.source.as_ref().filter(|source| source.starts_with("./") || source.starts_with("../")) {
                Some(source) => folder.push(source),
                None => return nearest,
            }
        }
        let module = self.module(&folder);
        let found = module.get(&*without_keys(split(address).1)).and_then(|block| {
            self.position(&block.file, *attribute.and_then(|name| block.attributes.get(name)).unwrap_or(&block.line))
        });
        found.or(nearest)
    }

    fn module(&self, folder: &Path) -> Rc<Module> {
        self.modules.borrow_mut().entry(folder.to_owned()).or_insert_with(|| Rc::new(hcl::module(folder))).clone()
    }

    /// None for a file that does not exist, or is outside the repository.
    pub fn position(&self, file: &Path, line: u32) -> Option<Position> {
        let relative = || Some(file.canonicalize().ok()?.strip_prefix(&self.root).ok()?.to_str()?.to_owned());
        let file = self.positions.borrow_mut().entry(file.to_owned()).or_insert_with(relative).clone()?;
        Some(Position { file, line: line.max(1) })
    }
}
