/** A map for keys that callers choose: when it is full, the entry that was set longest ago makes room. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  readonly #capacity: number;

  constructor(capacity: number) {
    super();
    this.#capacity = capacity;
  }

  override set(key: Key, value: Value): this {
    if (!this.delete(key) && this.size >= this.#capacity) this.delete(this.keys().next().value as Key);
    return super.set(key, value);
  }
}
