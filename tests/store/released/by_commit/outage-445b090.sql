BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0004');
CREATE TABLE channel_names (
	cluster TEXT NOT NULL, 
	name TEXT NOT NULL, 
	channel_id TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	CONSTRAINT pk_channel_names PRIMARY KEY (cluster, name)
);
CREATE TABLE clusters (
	cluster TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	holder TEXT NOT NULL, 
	epoch INTEGER NOT NULL, 
	scanned BOOLEAN NOT NULL, 
	digest_date DATE, 
	lease_until DATETIME, 
	digested_until DATETIME, 
	blind_since DATETIME, 
	paused_until DATETIME, 
	CONSTRAINT pk_clusters PRIMARY KEY (cluster)
);
INSERT INTO "clusters" VALUES('default','2026-03-02 10:00:00.000000','',1,1,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE disruptions (
	cluster TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	name TEXT NOT NULL, 
	uid TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	node TEXT NOT NULL, 
	owner_kind TEXT NOT NULL, 
	owner_name TEXT NOT NULL, 
	preemptor_namespace TEXT NOT NULL, 
	preemptor_name TEXT NOT NULL, 
	at DATETIME NOT NULL, labels JSON, 
	CONSTRAINT pk_disruptions PRIMARY KEY (cluster, namespace, name, uid)
);
CREATE TABLE gone_nodes (
	cluster TEXT NOT NULL, 
	name TEXT NOT NULL, 
	node TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_gone_nodes PRIMARY KEY (cluster, name)
);
CREATE TABLE incident_log (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	cluster TEXT NOT NULL, 
	incident_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	change TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	pods INTEGER NOT NULL, 
	CONSTRAINT fk_incident_log_incident_id FOREIGN KEY(incident_id) REFERENCES incidents (id) ON DELETE CASCADE
);
INSERT INTO "incident_log" VALUES(1,'default',1,'2026-03-02 10:00:00.000000','opened','node-not-ready',1);
INSERT INTO "incident_log" VALUES(2,'default',2,'2026-03-02 10:08:00.000000','opened','node-not-ready',1);
CREATE TABLE incidents (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	cluster TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	acknowledged_by TEXT NOT NULL, 
	stage TEXT NOT NULL, 
	outcome TEXT, 
	facts TEXT NOT NULL, 
	told TEXT NOT NULL, 
	announced BOOLEAN NOT NULL, 
	since DATETIME NOT NULL, 
	clock DATETIME NOT NULL, 
	excused_at DATETIME, 
	opened_at DATETIME, 
	clear_since DATETIME, 
	resolved_at DATETIME, 
	refreshed_at DATETIME, 
	reminded_at DATETIME, 
	muted_until DATETIME
);
INSERT INTO "incidents" VALUES(1,'default','team','Deployment','api','CTEAM','','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"node-not-ready","summary":{"type":"phrase","template":"{outage} ({names}), and no other node can take the pod.","facts":{"outage":{"type":"phrase","template":"{count} in {zone} {verb} not ready","facts":{"count":{"type":"count","number":1,"one":"node","many":"nodes"},"zone":"a","verb":"is"}},"names":{"type":"listing","items":["spot-1"]}}},"pods":1,"advice":[{"text":{"type":"phrase","template":"{steps}","facts":{"steps":{"type":"listing","items":[{"type":"phrase","template":"{words}","facts":{"words":{"type":"listing","items":[{"type":"phrase","template":"add {amount}","facts":{"amount":"a node"}},{"type":"phrase","template":"to the pool {pool}","facts":{"pool":"spot"}}],"separator":" "}}}]}}},"actor":"platform","verified":true,"room":{"placed":1,"wanted":1},"notes":[{"type":"phrase","template":"That allows for {pods}, which would take some of the room.","facts":{"pods":{"type":"listing","items":[{"type":"ref","kind":"Pod","namespace":"team","name":"worker-v1-0"}]}}}]},{"text":{"type":"phrase","template":"repair or replace {names}","facts":{"names":{"type":"listing","items":["spot-1"]}}},"actor":"platform"}],"root_cause":{"kind":"nodes-not-ready","headline":{"type":"phrase","template":"{count} in {zone} {verb} not ready","facts":{"count":{"type":"count","number":1,"one":"node","many":"nodes"},"zone":"a","verb":"is"}},"subject":"spot"}}],"uids":["Pod-api-v1-0"],"found_root_cause":{"kind":"nodes-not-ready","headline":{"type":"phrase","template":"{count} in {zone} {verb} not ready","facts":{"count":{"type":"count","number":1,"one":"node","many":"nodes"},"zone":"a","verb":"is"}},"subject":"spot","need":[{"type":"amount","resource":"cpu","value":2000,"named":true},{"type":"amount","resource":"memory","value":268435456,"named":true}],"advice":{"text":{"type":"phrase","template":"{steps}","facts":{"steps":{"type":"listing","items":[{"type":"phrase","template":"{words}","facts":{"words":{"type":"listing","items":[{"type":"phrase","template":"add at least {amount}","facts":{"amount":"a node"}},{"type":"phrase","template":"to the pool {pool}","facts":{"pool":"spot"}}],"separator":" "}}}]}}},"actor":"platform"}},"worst":3,"revision":"v1"}','{"causes":["node-not-ready"],"pods":1,"quietly":true}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:05:00.000000',NULL,NULL,'2026-03-02 10:13:02.500000','2026-03-02 10:05:00.000000',NULL);
INSERT INTO "incidents" VALUES(2,'default','team','Deployment','worker','CTEAM','','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"node-not-ready","summary":{"type":"phrase","template":"{outage} ({names}), and no other node can take the pod.","facts":{"outage":{"type":"phrase","template":"{count} in {zone} {verb} not ready","facts":{"count":{"type":"count","number":1,"one":"node","many":"nodes"},"zone":"a","verb":"is"}},"names":{"type":"listing","items":["spot-1"]}}},"pods":1,"advice":[{"text":{"type":"phrase","template":"{steps}","facts":{"steps":{"type":"listing","items":[{"type":"phrase","template":"{words}","facts":{"words":{"type":"listing","items":[{"type":"phrase","template":"add {amount}","facts":{"amount":"a node"}},{"type":"phrase","template":"to the pool {pool}","facts":{"pool":"spot"}}],"separator":" "}}}]}}},"actor":"platform","verified":true,"room":{"placed":1,"wanted":1},"notes":[{"type":"phrase","template":"That allows for {pods}, which would take some of the room.","facts":{"pods":{"type":"listing","items":[{"type":"ref","kind":"Pod","namespace":"team","name":"api-v1-0"}]}}}]},{"text":{"type":"phrase","template":"repair or replace {names}","facts":{"names":{"type":"listing","items":["spot-1"]}}},"actor":"platform"}],"root_cause":{"kind":"nodes-not-ready","headline":{"type":"phrase","template":"{count} in {zone} {verb} not ready","facts":{"count":{"type":"count","number":1,"one":"node","many":"nodes"},"zone":"a","verb":"is"}},"subject":"spot"}}],"uids":["Pod-worker-v1-0"],"found_root_cause":{"kind":"nodes-not-ready","headline":{"type":"phrase","template":"{count} in {zone} {verb} not ready","facts":{"count":{"type":"count","number":1,"one":"node","many":"nodes"},"zone":"a","verb":"is"}},"subject":"spot","need":[{"type":"amount","resource":"cpu","value":2000,"named":true},{"type":"amount","resource":"memory","value":268435456,"named":true}],"advice":{"text":{"type":"phrase","template":"{steps}","facts":{"steps":{"type":"listing","items":[{"type":"phrase","template":"{words}","facts":{"words":{"type":"listing","items":[{"type":"phrase","template":"add at least {amount}","facts":{"amount":"a node"}},{"type":"phrase","template":"to the pool {pool}","facts":{"pool":"spot"}}],"separator":" "}}}]}}},"actor":"platform"}},"worst":3,"revision":"v1"}','{"causes":["node-not-ready"],"pods":1,"quietly":true}',1,'2026-03-02 10:08:00.000000','2026-03-02 10:08:00.000000',NULL,'2026-03-02 10:13:02.500000',NULL,NULL,'2026-03-02 10:13:02.500000','2026-03-02 10:13:02.500000',NULL);
CREATE TABLE mutes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	cluster TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	"by" TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	until DATETIME NOT NULL
);
CREATE TABLE outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	cluster TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	marker TEXT NOT NULL, 
	channel_id TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	parent_id INTEGER, 
	wanted INTEGER NOT NULL, 
	urgent INTEGER NOT NULL, 
	delivered INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	attempted_at DATETIME, 
	delivered_at DATETIME, 
	not_before DATETIME, 
	joined_at DATETIME, 
	CONSTRAINT fk_outbox_parent_id FOREIGN KEY(parent_id) REFERENCES outbox (id) ON DELETE CASCADE, 
	CONSTRAINT uq_outbox_cluster_key UNIQUE (cluster, "key")
);
INSERT INTO "outbox" VALUES(1,'default','fold:c654ef683c6e4ebca8b29b2854394f4d','CALERTS','aaf5e79dec65410d89c70251e7ef872f','CALERTS','1','fold','{"mention":"SPLATFORM","root_cause":{"kind":"nodes-not-ready","headline":{"type":"phrase","template":"{count} in {zone} {verb} not ready","facts":{"count":{"type":"count","number":1,"one":"node","many":"nodes"},"zone":"a","verb":"is"}},"subject":"spot","need":[{"type":"amount","resource":"cpu","value":2000,"named":true},{"type":"amount","resource":"memory","value":268435456,"named":true}],"advice":{"text":{"type":"phrase","template":"{steps}","facts":{"steps":{"type":"listing","items":[{"type":"phrase","template":"{words}","facts":{"words":{"type":"listing","items":[{"type":"phrase","template":"add at least {amount}","facts":{"amount":"a node"}},{"type":"phrase","template":"to the pool {pool}","facts":{"pool":"spot"}}],"separator":" "}}}]}}},"actor":"platform"}}}',NULL,4,4,4,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:13:03.750000',NULL,'2026-03-02 10:13:02.500000');
INSERT INTO "outbox" VALUES(2,'default','alert:2a2cffab7ce54a29b5d485cc14ff380e','CTEAM','226e397eab954cbca7d98cfa7763544f','CTEAM','2','alert','{}',NULL,3,1,3,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:13:05.000000',NULL,'2026-03-02 10:05:00.000000');
INSERT INTO "outbox" VALUES(3,'default','reply:1520f1c5c2e944b99eb63dc62f70c563','CALERTS','42d5440903f34aeca18128bbd62ce865','CALERTS','3','reply','{"change":"joined","root_cause":{"kind":"nodes-not-ready","headline":{"type":"phrase","template":"{count} in {zone} {verb} not ready","facts":{"count":{"type":"count","number":1,"one":"node","many":"nodes"},"zone":"a","verb":"is"}},"subject":"spot","need":[{"type":"amount","resource":"cpu","value":2000,"named":true},{"type":"amount","resource":"memory","value":268435456,"named":true}],"advice":{"text":{"type":"phrase","template":"{steps}","facts":{"steps":{"type":"listing","items":[{"type":"phrase","template":"{words}","facts":{"words":{"type":"listing","items":[{"type":"phrase","template":"add at least {amount}","facts":{"amount":"a node"}},{"type":"phrase","template":"to the pool {pool}","facts":{"pool":"spot"}}],"separator":" "}}}]}}},"actor":"platform"}}}',1,1,1,1,0,'2026-03-02 10:13:02.500000',NULL,'2026-03-02 10:13:02.500000',NULL,NULL);
INSERT INTO "outbox" VALUES(4,'default','alert:d0389ab2e34d4a558884b66fc5741f3f','CTEAM','9e1a59bbd52d4b4d8cf3ef2d4fdb747b','CTEAM','4','alert','{}',NULL,1,1,1,0,'2026-03-02 10:13:02.500000',NULL,'2026-03-02 10:13:02.500000',NULL,'2026-03-02 10:13:02.500000');
CREATE TABLE outbox_incidents (
	message_id INTEGER NOT NULL, 
	incident_id INTEGER NOT NULL, 
	cluster TEXT NOT NULL, 
	CONSTRAINT pk_outbox_incidents PRIMARY KEY (message_id, incident_id, cluster), 
	CONSTRAINT fk_outbox_incidents_incident_id FOREIGN KEY(incident_id) REFERENCES incidents (id) ON DELETE CASCADE, 
	CONSTRAINT fk_outbox_incidents_message_id FOREIGN KEY(message_id) REFERENCES outbox (id) ON DELETE CASCADE
);
INSERT INTO "outbox_incidents" VALUES(1,1,'default');
INSERT INTO "outbox_incidents" VALUES(2,1,'default');
INSERT INTO "outbox_incidents" VALUES(1,2,'default');
INSERT INTO "outbox_incidents" VALUES(3,2,'default');
INSERT INTO "outbox_incidents" VALUES(4,2,'default');
CREATE TABLE replicas (
	cluster TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	sighted BOOLEAN NOT NULL, 
	CONSTRAINT pk_replicas PRIMARY KEY (cluster, holder)
);
CREATE TABLE reported_pods (
	incident_id INTEGER NOT NULL, 
	cluster TEXT NOT NULL, 
	uid TEXT NOT NULL, 
	name TEXT NOT NULL, 
	CONSTRAINT pk_reported_pods PRIMARY KEY (incident_id, cluster, uid), 
	CONSTRAINT fk_reported_pods_incident_id FOREIGN KEY(incident_id) REFERENCES incidents (id) ON DELETE CASCADE
);
INSERT INTO "reported_pods" VALUES(1,'default','Pod-api-v1-0','api-v1-0');
INSERT INTO "reported_pods" VALUES(2,'default','Pod-worker-v1-0','worker-v1-0');
CREATE TABLE seen_events (
	cluster TEXT NOT NULL, 
	event_id TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_seen_events PRIMARY KEY (cluster, event_id)
);
CREATE INDEX ix_disruptions_cluster_at ON disruptions (cluster, at);
CREATE INDEX ix_incidents_cluster_namespace_name ON incidents (cluster, namespace, name);
CREATE INDEX ix_incidents_cluster_resolved_at ON incidents (cluster, resolved_at);
CREATE INDEX ix_outbox_cluster_created_at ON outbox (cluster, created_at);
CREATE INDEX ix_outbox_parent_id ON outbox (parent_id);
CREATE INDEX ix_incident_log_incident_id ON incident_log (incident_id);
CREATE INDEX ix_outbox_incidents_incident_id ON outbox_incidents (incident_id);
CREATE INDEX ix_reported_pods_cluster_name ON reported_pods (cluster, name);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('incidents',2);
INSERT INTO "sqlite_sequence" VALUES('incident_log',2);
INSERT INTO "sqlite_sequence" VALUES('outbox',4);
COMMIT;
