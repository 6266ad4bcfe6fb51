// Times and amounts in words.

/**
 * Such as "0:07", "47:12", "2:14:40" or "3d 4h".
 * @param {number} milliseconds
 * @returns {string}
 */
export function clock(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  const pad = (/** @type {number} */ count) => String(count % 60).padStart(2, "0");
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  return hours ? `${hours}:${pad(minutes)}:${pad(seconds)}` : `${minutes}:${pad(seconds)}`;
}

/**
 * @param {string} time
 * @returns {string}
 */
export function elapsed(time) {
  return clock(Date.now() - Date.parse(time));
}

/**
 * Such as "just now" or "4 min ago".
 * @param {string} time
 * @param {boolean} [withSeconds]
 * @returns {string}
 */
export function ago(time, withSeconds = false) {
  const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(time)) / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return withSeconds ? `${seconds} s ago` : "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

/**
 * @param {number} count
 * @param {string} noun
 * @param {string} [plural]
 * @returns {string}
 */
export function counted(count, noun, plural = `${noun}s`) {
  return `${count} ${count === 1 ? noun : plural}`;
}

/**
 * Such as "512 B" or "1.5 GiB".
 * @param {number} bytes
 * @returns {string}
 */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
