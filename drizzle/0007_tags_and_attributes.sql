CREATE TABLE "attributes" (
	"subject" text PRIMARY KEY NOT NULL,
	"values" jsonb NOT NULL
);
--> statement-breakpoint
ALTER TABLE "head" ADD COLUMN "format" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "tables" ADD COLUMN "former_fields" jsonb DEFAULT '[]'::jsonb NOT NULL;--> statement-breakpoint
ALTER TABLE "tables" ADD COLUMN "former_types" jsonb DEFAULT '[]'::jsonb NOT NULL;--> statement-breakpoint
-- A replica of an earlier release does not look at "head"."format", and may wake after any pause.
CREATE FUNCTION "refuse_old_replica"() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	-- A writer that is raising the format has locked the rows that there are, but cannot see a new one.
	IF TG_OP = 'INSERT' THEN
		PERFORM FROM "head" FOR SHARE;
	ELSIF NEW.lease_until <= OLD.lease_until THEN
		RETURN NULL;
	END IF;
	IF NEW.format < (SELECT "format" FROM "head") THEN
		RAISE EXCEPTION 'this replica is too old for the stored rules: upgrade it';
	END IF;
	RETURN NULL;
END
$$;--> statement-breakpoint
CREATE TRIGGER "refuse_old_replica" AFTER INSERT OR UPDATE OF "lease_until" ON "replicas" FOR EACH ROW
	WHEN (NEW.format < 2) EXECUTE FUNCTION "refuse_old_replica"();
