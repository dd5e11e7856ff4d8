//! Lets the library take a value as text or as a number.

/// What can stand for a value: any string, a number, or a `bool`.
///
/// A number stands for what it displays as, so no digit of an integer is lost. `Kind` is always
/// inferred. It exists because Rust would not otherwise allow numbers beside every `AsRef<str>`.
/// This trait cannot be implemented outside this crate.
///
/// ```
/// use resverify::Record;
///
/// assert_eq!(Record::accepted("bytes", u64::MAX), Record::accepted("bytes", "18446744073709551615"));
/// assert_eq!(Record::accepted("cpu", 0.5), Record::accepted("cpu", String::from("0.5")));
/// ```
pub trait IntoValue<Kind>: sealed::Sealed<Kind> {}

impl<Kind, T: sealed::Sealed<Kind>> IntoValue<Kind> for T {}

mod sealed {
    pub trait Sealed<Kind> {
        fn into_text(self) -> String;
    }

    pub enum FromText {}

    pub enum FromScalar {}

    pub trait Scalar: std::fmt::Display {}

    impl<T: AsRef<str>> Sealed<FromText> for T {
        fn into_text(self) -> String {
            self.as_ref().into()
        }
    }

    impl<T: Scalar> Sealed<FromScalar> for T {
        fn into_text(self) -> String {
            self.to_string()
        }
    }

    impl<T: Scalar> Scalar for &T {}

    macro_rules! scalars {
        ($($type:ty),*) => { $(impl Scalar for $type {})* };
    }
    scalars!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64, bool);
}
