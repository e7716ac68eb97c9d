//! A private `PULUMI_HOME` and a private folder on `PATH`, in which every provider is a shim.
//!
//! All else links to the user's own home, and what the engine adds is moved there.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use diffwarden_run::process::folders_of_path;

use super::shim;

const PROVIDER_PREFIX: &str = "pulumi-resource-";
/// The engine looks for these beside its own binary.
const BUNDLED: [&str; 2] = ["pulumi-resource-pulumi-nodejs", "pulumi-resource-pulumi-python"];

pub struct Home {
    /// The user's own home.
    pub real: PathBuf,
    private: PathBuf,
    shims: PathBuf,
    socket: PathBuf,
    /// A link to our own binary, with a path that is short enough for a script's first line.
    interpreter: PathBuf,
    /// The shims on `PATH`, which exist only while they are open.
    nameless: Vec<File>,
}

fn entries(folder: &Path) -> Vec<(OsString, PathBuf)> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| (entry.file_name(), entry.path())).collect()
}

fn is_provider(path: &Path) -> bool {
    let is_executable = || path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PROVIDER_PREFIX.as_bytes()))
        && is_executable()
}

/// The engine goes by the account's entry, and by `HOME` only for an account that has none.
fn account_home() -> io::Result<PathBuf> {
    let printed = Command::new("/bin/sh").args(["-c", r#"eval "printf %s ~$(id -un 2>/dev/null)""#]).output()?.stdout;
    let of_account = Some(PathBuf::from(OsString::from_vec(printed))).filter(|home| home.is_absolute());
    of_account.or_else(env::home_dir).ok_or_else(|| io::Error::other("neither PULUMI_HOME nor HOME is set"))
}

impl Home {
    pub fn new(folder: &Path, socket: PathBuf, engine: &Path) -> io::Result<Self> {
        let standard = || account_home().map(|home| home.join(".pulumi"));
        let real = std::path::absolute(
            env::var_os("PULUMI_HOME").filter(|home| !home.is_empty()).map_or_else(standard, |home| Ok(home.into()))?,
        )?;
        let [private, shims, interpreter] = ["home", "shims", "shim"].map(|name| folder.join(name));
        symlink(env::current_exe()?, &interpreter)?;
        let mut home = Self { real, private, shims, socket, interpreter, nameless: Vec::new() };
        // The selected stacks are in `workspaces`. A home that cannot be written has none to lose.
        fs::create_dir_all(home.real.join("workspaces")).ok();
        fs::create_dir_all(home.private.join("plugins"))?;
        fs::create_dir(&home.shims)?;
        home.mirror()?;
        let on_path = folders_of_path().into_iter().flat_map(|folder| entries(&folder)).map(|(_, path)| path);
        let engine = engine.canonicalize()?;
        for plugin in on_path.chain(BUNDLED.map(|name| engine.with_file_name(name))) {
            let place = home.shims.join(plugin.file_name().unwrap_or_default());
            if is_provider(&plugin) && !place.exists() {
                home.write_shim(&place, &std::path::absolute(plugin)?)?;
                home.nameless.extend(hide_name(&place)?);
            }
        }
        Ok(home)
    }

    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([self.shims.clone()].into_iter().chain(env::split_paths(&path))).unwrap_or(path);
        let credentials = env::var_os("PULUMI_CREDENTIALS_PATH").unwrap_or_else(|| self.real.clone().into());
        vec![("PULUMI_HOME", self.private.clone().into()), ("PATH", path), ("PULUMI_CREDENTIALS_PATH", credentials)]
    }

    /// Links what is not linked yet. The engine takes only a real folder for a plugin.
    fn mirror(&self) -> io::Result<()> {
        let is_missing = |path: &Path| path.symlink_metadata().is_err();
        for (name, path) in entries(&self.real).into_iter().filter(|(name, _)| is_missing(&self.private.join(name))) {
            symlink(path, self.private.join(name))?;
        }
        for (name, path) in entries(&self.real.join("plugins")) {
            let place = self.private.join("plugins").join(name);
            match is_missing(&place) {
                true if path.is_dir() => self.mirror_plugin(&path, &place)?,
                true => symlink(path, place)?,
                false => {}
            }
        }
        Ok(())
    }

    fn mirror_plugin(&self, real: &Path, private: &Path) -> io::Result<()> {
        fs::create_dir(private)?;
        entries(real).into_iter().try_for_each(|(name, path)| {
            let place = private.join(name);
            if is_provider(&path) { self.write_shim(&place, &path) } else { symlink(path, place) }
        })
    }

    fn write_shim(&self, place: &Path, plugin: &Path) -> io::Result<()> {
        let settings = serde_json::to_string(&shim::Settings {
            socket: self.socket.clone(),
            plugin: plugin.to_owned(),
            home: self.real.clone(),
            private_home: self.private.clone(),
            shims: self.shims.clone(),
        })?;
        // A shell would drop the variables whose names it cannot spell, but a first line can have no space in its path.
        let interpreter = self.interpreter.to_string_lossy();
        let start = if interpreter.contains(char::is_whitespace) {
            let quoted = shlex::try_quote(&interpreter).map_err(io::Error::other)?;
            format!("#!/bin/sh\nexec {quoted} {} \"$0\" \"$@\"", shim::ARGUMENT)
        } else {
            format!("#!{interpreter} {}", shim::ARGUMENT)
        };
        write_script(place, format!("{start}\n#{settings}\n").as_bytes())
    }

    /// Moves what the engine made into the user's home. Returns whether it installed a plugin, which ran with no shim.
    pub fn move_new_files(&self) -> io::Result<bool> {
        let is_own = |path: &Path| !path.is_symlink();
        for (name, path) in entries(&self.private).into_iter().filter(|(name, path)| is_own(path) && name != "plugins")
        {
            relocate(&path, &self.real.join(name))?;
        }
        let (real_plugins, mut installed) = (self.real.join("plugins"), false);
        for (name, path) in entries(&self.private.join("plugins"))
            .into_iter()
            .filter(|(name, path)| is_own(path) && !real_plugins.join(name).exists())
        {
            installed |= path.is_dir();
            relocate(&path, &real_plugins.join(name))?;
        }
        self.mirror().map(|()| installed)
    }
}

/// The engine warns about a plugin on `PATH` each time that it looks for it, unless the link to it leads to no name.
/// So where the system can do that, the shim becomes a link to an open file that has been deleted.
fn hide_name(shim: &Path) -> io::Result<Option<File>> {
    let file = File::open(shim)?;
    let open = PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()));
    if open.canonicalize().ok() != Some(shim.canonicalize()?) {
        return Ok(None);
    }
    let script = fs::read(shim)?;
    fs::remove_file(shim)?;
    // Some file systems cannot open a deleted file again.
    if fs::read(&open).is_err() {
        return write_script(shim, &script).map(|()| None);
    }
    symlink(open, shim).map(|()| Some(file))
}

fn write_script(place: &Path, script: &[u8]) -> io::Result<()> {
    fs::write(place, script)?;
    fs::set_permissions(place, PermissionsExt::from_mode(0o700))
}

/// Across file systems, the copy is made beside its place and then renamed, so that it appears whole.
fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    let parent = to.parent().unwrap_or(to);
    fs::create_dir_all(parent)?;
    if from.is_dir() && to.is_dir() {
        entries(from).iter().try_for_each(|(name, path)| relocate(path, &to.join(name)))?;
        return fs::remove_dir(from);
    }
    if fs::rename(from, to).is_ok() {
        return Ok(());
    }
    let staging = tempfile::tempdir_in(parent)?;
    let copy = staging.path().join("copy");
    if !Command::new("mv").arg(from).arg(&copy).status()?.success() {
        return Err(io::Error::other(format!("cannot move {}", from.display())));
    }
    fs::rename(copy, to)
}
