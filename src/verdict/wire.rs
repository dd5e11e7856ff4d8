//! Reads the fields that a history has millions of, with fewer allocations than serde's own ways.

use std::cell::RefCell;
use std::fmt;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serializer};

use super::Text;
use super::event::Shown;

#[derive(Deserialize)]
struct Key(#[serde(deserialize_with = "text")] Text);

pub(super) fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Text, D::Error> {
    struct Copied;

    impl Visitor<'_> for Copied {
        type Value = Text;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Text, E> {
            Ok(shared(text))
        }
    }

    input.deserialize_str(Copied)
}

/// The same names and values come again and again. With one copy of each, far less memory is touched.
fn shared(text: &str) -> Text {
    const LONGEST: usize = 40;
    const PLACES: usize = 1024;
    thread_local! {
        static RECENT: RefCell<[Option<Text>; PLACES]> = const { RefCell::new([const { None }; PLACES]) };
    }
    if text.len() > LONGEST {
        return text.into();
    }
    RECENT.with_borrow_mut(|recent| {
        let place = &mut recent[FixedState::default().hash_one(text) as usize % PLACES];
        place.take_if(|old| **old != *text);
        place.get_or_insert_with(|| text.into()).clone()
    })
}

/// An object, as the list of its members.
pub(super) mod shows {
    use super::*;

    type Shows = Vec<(Text, Shown)>;

    pub(crate) fn serialize<S: Serializer>(shows: &Shows, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(shows.iter().map(|(resource, shown)| (resource, shown)))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Shows, D::Error> {
        input.deserialize_map(Members)
    }

    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Shows;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Shows, A::Error> {
            let mut shows = Vec::new();
            while let Some((Key(resource), shown)) = object.next_entry()? {
                shows.push((resource, shown));
            }
            Ok(shows)
        }
    }
}
