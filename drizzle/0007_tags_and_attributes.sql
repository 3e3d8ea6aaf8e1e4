CREATE TABLE "attributes" (
	"subject" text PRIMARY KEY NOT NULL,
	"values" jsonb NOT NULL
);
--> statement-breakpoint
ALTER TABLE "tables" ADD COLUMN "former_fields" jsonb DEFAULT '[]'::jsonb NOT NULL;--> statement-breakpoint
ALTER TABLE "tables" ADD COLUMN "former_types" jsonb DEFAULT '[]'::jsonb NOT NULL;