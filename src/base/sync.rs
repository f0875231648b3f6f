//! The few concurrency tools that prefetching needs.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};

use crate::base::error::Result;

/// No lock here guards an invariant that a panic could break, so poisoning is ignored.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// Computes each key once. A caller waits for a computation under way, and otherwise does it itself,
/// so a prefetch that is still queued never delays an answer.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K: Eq + Hash + Clone, V: Clone> Memo<K, V> {
    pub fn get(&self, key: &K, compute: impl FnOnce() -> V) -> V {
        let cell = locked(&self.0).entry(key.clone()).or_default().clone();
        cell.get_or_init(compute).clone()
    }

    pub fn has(&self, key: &K) -> bool {
        locked(&self.0).contains_key(key)
    }

    pub fn known(&self, key: &K) -> Option<V> {
        locked(&self.0).get(key)?.get().cloned()
    }

    pub fn forget(&self, key: &K) {
        locked(&self.0).remove(key);
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

type Job = Box<dyn FnOnce() + Send>;

/// Background threads for work whose result nobody may need. They end when the queue is empty.
pub struct Pool {
    most_threads: usize,
    state: Arc<Mutex<(VecDeque<Job>, usize)>>,
}

impl Pool {
    pub fn new(most_threads: usize) -> Self {
        Self {
            most_threads,
            state: Arc::default(),
        }
    }

    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        let (queue, threads) = &mut *locked(&self.state);
        queue.push_back(Box::new(job));
        let state = self.state.clone();
        let next = move || {
            let (queue, threads) = &mut *locked(&state);
            let job = queue.pop_front();
            *threads -= usize::from(job.is_none());
            job
        };
        if *threads < self.most_threads
            && std::thread::Builder::new()
                .spawn(|| std::iter::from_fn(next).for_each(|job| job()))
                .is_ok()
        {
            *threads += 1;
        }
    }

    pub fn clear(&self) {
        let dropped = std::mem::take(&mut locked(&self.state).0);
        drop(dropped);
    }
}

/// Maps `items` on up to `threads` threads, in order. The first error stops further items.
pub fn parallel_map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let done = Mutex::new(Vec::with_capacity(items.len()));
    let worker = || {
        loop {
            let at = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(at) else { return };
            let result = work(item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            locked(&done).push((at, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            // With no thread to be had, this one does the work.
            let _ = std::thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
    let mut done = std::mem::take(&mut *locked(&done));
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Bounds how many threads do something at once.
pub struct Gate {
    free: Mutex<usize>,
    freed: Condvar,
}

impl Gate {
    pub const fn new(places: usize) -> Self {
        Self {
            free: Mutex::new(places),
            freed: Condvar::new(),
        }
    }

    pub fn pass<R>(&self, work: impl FnOnce() -> R) -> R {
        let _place = self.enter();
        work()
    }

    pub fn enter(&self) -> Place<'_> {
        *self
            .freed
            .wait_while(locked(&self.free), |free| *free == 0)
            .unwrap_or_else(|poisoned| poisoned.into_inner()) -= 1;
        Place(self)
    }
}

pub struct Place<'a>(&'a Gate);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        *locked(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}
