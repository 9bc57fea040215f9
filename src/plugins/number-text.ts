/** With commas between thousands. `toLocaleString` would load locale data, which takes tens of milliseconds. */
export function count(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(2)}%`;
}
