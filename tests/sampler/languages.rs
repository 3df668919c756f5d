// Two threads share a mutex, and two copies of a generic function differ only in their hashes.
use std::{collections::BTreeMap, hint::black_box, sync::Mutex};

#[inline(never)]
fn relax<T: Ord + From<u16>>(rounds: u32) -> usize {
    let mut cells = BTreeMap::new();
    for i in 0..rounds {
        cells.insert(T::from((i.wrapping_mul(7919) >> 3) as u16), i);
    }
    black_box(cells.len())
}

fn main() {
    let rounds: u32 = std::env::args().nth(1).map_or(500_000, |text| text.parse().unwrap());
    let total = Mutex::new(0);
    std::thread::scope(|scope| {
        scope.spawn(|| *total.lock().unwrap() += relax::<u32>(rounds));
        scope.spawn(|| *total.lock().unwrap() += relax::<u64>(rounds));
    });
}
