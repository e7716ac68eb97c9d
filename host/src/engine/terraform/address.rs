//! Addresses and references, such as `module.app["a.b"].aws_instance.web[0]`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment<'a> {
    pub name: &'a str,
    /// With its brackets; empty if there is none.
    pub key: &'a str,
}

pub fn segments(address: &str) -> Vec<Segment<'_>> {
    let (mut quoted, mut escaped) = (false, false);
    let is_separator = move |character: char| {
        let was_escaped = std::mem::replace(&mut escaped, false);
        match character {
            '\\' => escaped = quoted && !was_escaped,
            '"' if !was_escaped => quoted = !quoted,
            _ => {}
        }
        character == '.' && !quoted
    };
    let segment = |text| {
        let (name, key) = str::split_at(text, str::find(text, '[').unwrap_or(text.len()));
        Segment { name, key }
    };
    address.split(is_separator).map(segment).collect()
}

/// An address, split after its modules.
pub struct Address<'a> {
    pub modules: Vec<Segment<'a>>,
    pub rest: Vec<Segment<'a>>,
}

impl<'a> Address<'a> {
    pub fn new(address: &'a str) -> Self {
        let all = segments(address);
        let modules: Vec<_> =
            all.chunks_exact(2).take_while(|pair| pair[0].name == "module").map(|pair| pair[1]).collect();
        Self { rest: all[modules.len() * 2..].to_vec(), modules }
    }

    /// The resource block within its module: `aws_instance.web`.
    pub fn block(&self) -> String {
        self.rest.iter().map(|segment| segment.name).collect::<Vec<_>>().join(".")
    }

    /// The address with no instance keys, which names the block in the configuration.
    pub fn in_configuration(&self) -> String {
        module_path(&self.modules) + &self.block()
    }
}

/// A module instance, as the start of its resources' addresses: `module.app["a"].`
pub fn module_prefix(modules: &[Segment<'_>]) -> String {
    modules.iter().flat_map(|module| ["module.", module.name, module.key, "."]).collect()
}

/// The same with no instance keys.
pub fn module_path(modules: &[Segment<'_>]) -> String {
    modules.iter().flat_map(|module| ["module.", module.name, "."]).collect()
}

#[test]
fn keys_may_hold_dots_and_quotes() {
    let address = Address::new(r#"module.a["x.\"y"].module.b.data.t.n["module.z"]"#);
    assert_eq!(module_prefix(&address.modules), r#"module.a["x.\"y"].module.b."#);
    assert_eq!(address.in_configuration(), "module.a.module.b.data.t.n");
}
