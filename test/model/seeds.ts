/** The seeds in `MODEL_SEEDS`, or else in `range`: one number, or `FIRST-LAST`. */
export function seedsOr(range) {
  const [first, last = first] = (process.env.MODEL_SEEDS ?? range).split('-').map(Number)
  return Array.from({ length: last - first + 1 }, (_, index) => first + index)
}
