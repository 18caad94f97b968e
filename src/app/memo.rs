//! Keeps a derived value from one frame to the next.

/// A value that is computed again only when its key changes. For slow work, see [`super::background::AsyncMemo`].
#[derive(Clone)]
pub struct Memo<K, V>(Option<(K, V)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, V> Memo<K, V> {
    pub fn get(&mut self, key: K, compute: impl FnOnce() -> V) -> &V {
        let value = match self.0.take() {
            Some((last_key, value)) if last_key == key => value,
            _ => compute(),
        };
        // The new key is stored even if it is equal, since keys that share an allocation compare faster.
        let (_, value) = self.0.insert((key, value));
        value
    }
}

/// Uses a [`Memo`] in egui's memory, for a widget that has no state of its own. The value should be cheap to clone.
pub fn memoised<K, V>(ui: &egui::Ui, id: egui::Id, key: K, compute: impl FnOnce() -> V) -> V
where
    K: PartialEq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    let mut memo: Memo<K, V> = ui.data_mut(|data| data.remove_temp(id)).unwrap_or_default();
    let value = memo.get(key, compute).clone();
    ui.data_mut(|data| data.insert_temp(id, memo));
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_computed_again_only_for_a_new_key() {
        let mut memo = Memo::default();
        assert_eq!(*memo.get(1, || "first"), "first");
        assert_eq!(*memo.get(1, || "second"), "first");
        assert_eq!(*memo.get(2, || "third"), "third");
    }
}
