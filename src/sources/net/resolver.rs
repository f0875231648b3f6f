//! Looks each host up once. Dozens of connections open at the same moment, and a name server that drops one of so many
//! queries stalls a lock for five seconds.

use std::net::SocketAddr;
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::OnceCell;

use crate::base::sync::Memo;

#[derive(Default)]
pub(super) struct Resolver(Memo<String, Arc<OnceCell<Vec<SocketAddr>>>>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let known = self.0.get(&name.as_str().to_owned(), Arc::default);
        Box::pin(async move {
            let look_up = || async {
                tokio::net::lookup_host((name.as_str(), 0))
                    .await
                    .map(Vec::from_iter)
            };
            Ok(Box::new(known.get_or_try_init(look_up).await?.clone().into_iter()) as Addrs)
        })
    }
}
