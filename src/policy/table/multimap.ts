/** Several items under a key. Nearly every key has one, which is kept bare: an array would be 56 bytes more. */
export class Multimap<Item extends object> {
  private readonly items = new Map<string, Item | Item[]>()

  get(key: string): readonly Item[] {
    const found = this.items.get(key) ?? []
    return Array.isArray(found) ? found : [found]
  }

  add(key: string, item: Item): void {
    this.set(key, [...this.get(key), item])
  }

  delete(key: string, item: Item): void {
    const others = this.get(key).filter((other) => other !== item)
    this.set(key, others)
  }

  private set(key: string, items: Item[]): void {
    const [first, second] = items
    if (first) this.items.set(key, second ? items : first)
    else this.items.delete(key)
  }
}
