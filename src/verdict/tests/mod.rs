//! The rules of a verdict, on histories that [`builder`] makes by hand.

mod builder;

mod cells;
mod damage;
mod expects;
mod injections;
mod instances;
mod lines;
mod logs;
mod properties;
mod records;
mod several;
mod stored;
mod sweeps;
mod values;
mod waiting;
