//! Which engine runs, where the engines and their releases differ.

use super::events::Event;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version {
    is_tofu: bool,
    number: (u32, u32),
}

impl Version {
    pub fn of(event: &Event) -> Option<Self> {
        let is_tofu = !event.text("/tofu").is_empty();
        Self::new(is_tofu, event.text(if is_tofu { "/tofu" } else { "/terraform" }))
    }

    /// From what `version` prints.
    pub fn printed(text: &str) -> Option<Self> {
        let after = |start| text.lines().find_map(|line| line.strip_prefix(start));
        after("OpenTofu v").map_or_else(|| Self::new(false, after("Terraform v")?), |number| Self::new(true, number))
    }

    fn new(is_tofu: bool, number: &str) -> Option<Self> {
        let mut parts = number.split('.').map(str::parse);
        Some(Self { is_tofu, number: (parts.next()?.ok()?, parts.next()?.ok()?) })
    }

    /// Whether `apply FILE`, `show` or `output` takes `-var`.
    pub fn takes_variables(self, subcommand: &str) -> bool {
        match (self.is_tofu, subcommand) {
            (true, "apply") => self.number >= (1, 11),
            (true, _) => self.number >= (1, 8),
            (false, "apply") => self.number >= (1, 10),
            (false, "show") => self.number >= (1, 15),
            (false, _) => false,
        }
    }

    /// Whether it writes `00m10s` for `10s`.
    pub fn pads_elapsed_time(self) -> bool {
        !self.is_tofu && self.number >= (1, 12)
    }
}
