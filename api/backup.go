package api

import "time"

// BackupType is the media type of a backup.
const BackupType = "application/octet-stream"

// Backup describes a backup.
type Backup struct {
	ID      string    `json:"id"`
	Format  int       `json:"format" doc:"The version of the file's format."`
	TakenAt time.Time `json:"taken_at" doc:"The instant whose state it holds."`
	Version string    `json:"version" doc:"Of the gridnode that wrote it."`
	// OneOff backups hold no job that would start by itself.
	OneOff     bool   `json:"one_off,omitempty" doc:"It is of a folder that run left."`
	Partitions int    `json:"partitions"`
	HeldMillis int64  `json:"held_ms" doc:"The longest that a commit waited while it was taken."`
	Jobs       int64  `json:"jobs" doc:"In any state, those of feeds included."`
	Unfinished int64  `json:"unfinished_jobs"`
	Keys       int64  `json:"keys,omitempty"`
	Bytes      int64  `json:"bytes,omitempty"`
	SHA256     string `json:"sha256,omitempty" doc:"Of the whole file."`
}

// Restored is the result of a restore.
type Restored struct {
	Backup    Backup   `json:"backup"`
	Paused    []string `json:"paused_schedules,omitempty" doc:"The pipelines whose schedules the restore paused."`
	Repeating []string `json:"repeating_pipelines,omitempty" doc:"The incremental pipelines whose next feed would deliver a second time what was delivered after the backup. Move their watermarks first."`
}
