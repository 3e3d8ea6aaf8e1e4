import { byFolder, foldersDownTo } from './archive-keys.ts'
import type { NormalLocation } from './locations.ts'

/** What stands for a place among `ArchivedFolders`: the folder above it, which its neighbours share. */
export const archivedFolderOf = (place: NormalLocation): string =>
  byFolder(place.slice(0, Math.max(1, place.length - 1)))

/** The few folders that hold the files of archived tombstones. For a path anywhere else, the store is not asked. */
export class ArchivedFolders {
  private readonly folders = new Set<string>()
  private readonly above = new Set<string>()

  add(folder: string): void {
    this.folders.add(folder)
    for (const each of foldersDownTo(folder)) this.above.add(each)
  }

  mayOverlap(place: NormalLocation): boolean {
    if (this.folders.size === 0) return false
    const folder = byFolder(place)
    return this.above.has(folder) || foldersDownTo(folder).some((each) => this.folders.has(each))
  }
}
