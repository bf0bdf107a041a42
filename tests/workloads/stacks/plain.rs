// The same calls as plain.c.
use std::time::{Duration, Instant};

#[inline(never)]
fn leaf() -> u64 {
    let (start, mut sum) = (Instant::now(), 1u64);
    while start.elapsed() < Duration::from_millis(400) {
        for i in 0..1_000_000 {
            sum = sum.wrapping_mul(sum | 3) ^ i;
        }
    }
    sum
}

#[inline(never)]
fn outer() -> u64 {
    leaf() + 1
}

fn main() {
    println!("{}", outer());
}
