//! Names that stand for several hosts, as in `login,n[01-08,12]`.

use super::WORKER_LIMIT;
use crate::source::InputError;

pub(super) fn expand(list: &str) -> Result<Vec<String>, InputError> {
    let bad = || {
        InputError::new(format!("`{list}` is no list of names")).hint("write it like n[01-08,12]")
    };
    let too_many =
        || InputError::new(format!("`{list}` names more than the limit of {WORKER_LIMIT} workers"));
    // The names that are complete, and the beginnings of those that are being read.
    let (mut done, mut open, mut rest) = (Vec::new(), vec![String::new()], list);
    loop {
        let (text, mark) = rest.split_at(rest.find([',', '[']).unwrap_or(rest.len()));
        open.iter_mut().for_each(|name| name.push_str(text));
        let Some(inside) = mark.strip_prefix('[') else {
            done.append(&mut open);
            match mark.strip_prefix(',') {
                Some(next) => (open, rest) = (vec![String::new()], next),
                None => return Ok(done),
            }
            continue;
        };
        let ranges;
        (ranges, rest) = inside.split_once(']').ok_or_else(bad)?;
        let mut longer = Vec::new();
        for start in &open {
            for range in ranges.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let ends = first.parse::<u64>().ok().zip(last.parse::<u64>().ok());
                let (least, most) = ends.filter(|(least, most)| least <= most).ok_or_else(bad)?;
                if most - least >= WORKER_LIMIT.saturating_sub(done.len() + longer.len()) as u64 {
                    return Err(too_many());
                }
                let width = first.len().min(super::NAME_LIMIT);
                longer.extend((least..=most).map(|number| format!("{start}{number:0width$}")));
            }
        }
        open = longer;
    }
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn ranges_keep_their_zeroes_and_multiply() {
        let names = |list| expand(list).unwrap().join(" ");
        assert_eq!(names("n[08-10,3]"), "n08 n09 n10 n3");
        assert_eq!(names("login,r[1-2]n[9-10]-ib,z"), "login r1n9-ib r1n10-ib r2n9-ib r2n10-ib z");
    }

    #[test]
    fn a_broken_or_endless_range_is_refused() {
        for list in ["n[1-", "n[]", "n[a-c]", "n[3-1]"] {
            assert!(expand(list).unwrap_err().message.contains("no list of names"), "{list}");
        }
        for list in ["n[0-18446744073709551615]", "r[1-999]n[1-999]"] {
            assert!(expand(list).unwrap_err().message.contains("limit"), "{list}");
        }
    }
}
