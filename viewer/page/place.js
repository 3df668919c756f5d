// The thread that `view.place` is about, if there is one. Views mark it along with the times.

import { legend } from "./legend.js";
import { view } from "./view.js";

/**
 * For the option "place.worker".
 * @param {{host: string, pid: number, tid?: number}} worker
 */
export function workerKey({ host, pid, tid }) {
  return `${host}/${pid}/${tid}`;
}

export function placedWorker() {
  return (view.place && view.options["place.worker"]) || "";
}

export function placedRow() {
  const key = placedWorker();
  return key ? legend.rows.findLast((row) => !row.gone && workerKey(row) === key) : undefined;
}
