//! The rules of a verdict, on histories that [`builder`] makes by hand.

mod builder;

mod cells;
mod damage;
mod expects;
mod final_failures;
mod gaps;
mod injections;
mod instances;
mod legacy;
mod lines;
mod logs;
mod monotonic;
mod order;
mod properties;
mod records;
mod several;
mod stored;
mod strict;
mod sweeps;
mod terms;
mod values;
mod waiting;
