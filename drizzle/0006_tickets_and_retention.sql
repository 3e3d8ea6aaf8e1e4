-- Running replicas go on reading and renewing their leases: writers wait here, and their own table is changed last.
LOCK TABLE "head" IN EXCLUSIVE MODE;--> statement-breakpoint
CREATE TABLE "archive_keys" (
	"key" text COLLATE "C" NOT NULL,
	"table_id" uuid NOT NULL,
	CONSTRAINT "archive_keys_key_table_id_pk" PRIMARY KEY("key","table_id")
);--> statement-breakpoint
CREATE TABLE "archived_folders" (
	"folder" text PRIMARY KEY NOT NULL,
	"revision" bigint NOT NULL
);--> statement-breakpoint
CREATE TABLE "watermark" (
	"id" integer PRIMARY KEY NOT NULL,
	"revision" bigint NOT NULL,
	"version" bigint NOT NULL,
	"at" timestamp with time zone NOT NULL
);--> statement-breakpoint
CREATE INDEX "archive_keys_table_id_index" ON "archive_keys" USING btree ("table_id");--> statement-breakpoint
CREATE INDEX "changes_at_index" ON "changes" USING btree ("at");--> statement-breakpoint
CREATE INDEX "policy_edits_floor_index" ON "policy_edits" USING btree ("version") WHERE ("policy_edits"."kind" = 'tighten' and "policy_edits"."key" = 'namespace *');--> statement-breakpoint
CREATE INDEX "revisions_at_index" ON "revisions" USING btree ("at");--> statement-breakpoint
ALTER TABLE "tables" ADD COLUMN "archived_in" bigint;--> statement-breakpoint
ALTER TABLE "tables" ADD COLUMN "recalled_in" bigint;--> statement-breakpoint
CREATE INDEX "tables_archived_in_index" ON "tables" USING btree ("archived_in") WHERE "tables"."archived_in" is not null;--> statement-breakpoint
CREATE INDEX "tables_recalled_in_index" ON "tables" USING btree ("recalled_in") WHERE "tables"."recalled_in" is not null;--> statement-breakpoint
CREATE INDEX "tables_in_memory_index" ON "tables" USING btree ("id") WHERE ("tables"."archived_in" is null or "tables"."archived_in" < "tables"."revision");--> statement-breakpoint
ALTER TABLE "replicas" ADD COLUMN "ticket_from" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "replicas" ADD COLUMN "ticket" jsonb;--> statement-breakpoint
ALTER TABLE "replicas" ADD COLUMN "renewal" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "replicas" ADD COLUMN "format" integer DEFAULT 0 NOT NULL;
