BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0005');
CREATE TABLE channel_names (
	cluster TEXT NOT NULL, 
	name TEXT NOT NULL, 
	channel_id TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	CONSTRAINT pk_channel_names PRIMARY KEY (cluster, name)
);
INSERT INTO "channel_names" VALUES('default','#alerts','CALERTS','2026-03-02 10:05:01.250000');
CREATE TABLE clusters (
	cluster TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	holder TEXT NOT NULL, 
	epoch INTEGER NOT NULL, 
	scanned BOOLEAN NOT NULL, 
	digest_date DATE, 
	lease_until DATETIME, 
	digested_until DATETIME, 
	unreachable_since DATETIME, 
	paused_until DATETIME, 
	CONSTRAINT pk_clusters PRIMARY KEY (cluster)
);
INSERT INTO "clusters" VALUES('default','2026-03-02 10:00:00.000000','',1,1,NULL,'2026-03-02 10:09:00.000000',NULL,NULL,NULL);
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
INSERT INTO "disruptions" VALUES('default','shop','victim','Pod-victim','DeletionByPodGC','w1','','','','','2026-03-02 10:00:00.000000','{"app": "victim"}');
CREATE TABLE gone_nodes (
	cluster TEXT NOT NULL, 
	name TEXT NOT NULL, 
	node TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_gone_nodes PRIMARY KEY (cluster, name)
);
INSERT INTO "gone_nodes" VALUES('default','spot-1','{"name":"spot-1","at":"2026-03-02T10:00:00Z","labels":{"kubernetes.io/hostname":"spot-1","topology.kubernetes.io/zone":"a","pool":"spot"},"allocatable":{"cpu":"4","memory":"16Gi","pods":"110"},"created":"2026-03-02T10:00:00Z"}','2026-03-02 10:00:00.000000');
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
INSERT INTO "incident_log" VALUES(1,'default',2,'2026-03-02 10:00:00.000000','opened','cpu',1);
INSERT INTO "incident_log" VALUES(2,'default',1,'2026-03-02 10:00:00.000000','opened','cpu',1);
INSERT INTO "incident_log" VALUES(3,'default',2,'2026-03-02 10:06:00.000000','acknowledged','cpu',1);
INSERT INTO "incident_log" VALUES(4,'default',1,'2026-03-02 10:06:00.000000','cleared','cpu',0);
INSERT INTO "incident_log" VALUES(5,'default',1,'2026-03-02 10:08:02.500000','resolved','cpu',0);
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
INSERT INTO "incidents" VALUES(1,'default','shop','Deployment','gone','#alerts','','resolved','removed','{"replicas":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"cpu","summary":{"type":"phrase","template":"The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}{of}.","facts":{"of":"","asked":{"type":"amount","resource":"cpu","value":9000,"named":true},"node":"node","name":"w1","size":{"type":"amount","resource":"cpu","value":4000}}},"pods":1,"advice":[{"text":{"type":"phrase","template":"add a node with more than {amount}","facts":{"amount":{"type":"amount","resource":"cpu","value":9000,"named":true}}},"actor":"platform"},{"text":{"type":"phrase","template":"request {figures}","facts":{"figures":{"type":"listing","items":[{"type":"listing","items":[{"type":"amount","resource":"cpu","value":4000,"named":true}]}],"separator":" "}}},"verified":true,"room":{"placed":1,"wanted":1},"costs":[{"type":"phrase","template":"It gets less than it asked for; check that it can run on that."},{"type":"phrase","template":"That is less than half of the {asked} that it asks for.","facts":{"asked":{"type":"amount","resource":"cpu","value":9000}}}],"commands":[{"argv":["kubectl","-n","shop","set","resources","deployment/gone","-c","app","--requests=cpu=4"],"namespace":"shop"}]}]}],"uids":["Pod-gone-v1-0"],"worst":3,"revision":"v1"}','{"causes":["cpu"],"pods":1,"quiet_at":3}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:05:00.000000','2026-03-02 10:06:00.000000','2026-03-02 10:08:02.500000','2026-03-02 10:05:00.000000','2026-03-02 10:05:00.000000',NULL);
INSERT INTO "incidents" VALUES(2,'default','shop','Deployment','web','#alerts','UCLICKER','open',NULL,'{"replicas":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"cpu","summary":{"type":"phrase","template":"The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}{of}.","facts":{"of":"","asked":{"type":"amount","resource":"cpu","value":6000,"named":true},"node":"node","name":"w1","size":{"type":"amount","resource":"cpu","value":4000}}},"pods":1,"advice":[{"text":{"type":"phrase","template":"request {figures}","facts":{"figures":{"type":"listing","items":[{"type":"listing","items":[{"type":"amount","resource":"cpu","value":4000,"named":true}]}],"separator":" "}}},"verified":true,"room":{"placed":1,"wanted":1},"costs":[{"type":"phrase","template":"It gets less than it asked for; check that it can run on that."}],"commands":[{"argv":["kubectl","-n","shop","set","resources","deployment/web","-c","app","--requests=cpu=4"],"namespace":"shop"}]},{"text":{"type":"phrase","template":"add a node with more than {amount}","facts":{"amount":{"type":"amount","resource":"cpu","value":6000,"named":true}}},"actor":"platform"}]}],"uids":["Pod-web-v1-0"],"worst":3,"revision":"v1"}','{"causes":["cpu"],"pods":1,"quiet_at":3}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:05:00.000000',NULL,NULL,'2026-03-02 10:05:00.000000','2026-03-02 10:05:00.000000','2026-03-16 10:06:00.000000');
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
, root_cause TEXT);
INSERT INTO "mutes" VALUES(1,'default','shop','Deployment','web','','UASKER','planned work','2026-03-16 10:06:00.000000',NULL);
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
INSERT INTO "outbox" VALUES(1,'default','alert:fb82c8a5fd714b5cadd9e2d627f7b0e7','#alerts','94323edd15274812891982170f6d5dce','CALERTS','1','alert','{}',NULL,3,3,3,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:06:00.000000',NULL,'2026-03-02 10:05:00.000000');
INSERT INTO "outbox" VALUES(2,'default','alert:3ed7ec762f11460d9a77838ca6296d8c','#alerts','e6ca80bfa7754f1e8a608dcff40664fa','CALERTS','2','alert','{}',NULL,3,3,3,0,'2026-03-02 10:05:00.000000',NULL,'2026-03-02 10:08:02.500000',NULL,'2026-03-02 10:05:00.000000');
CREATE TABLE outbox_incidents (
	message_id INTEGER NOT NULL, 
	incident_id INTEGER NOT NULL, 
	cluster TEXT NOT NULL, 
	CONSTRAINT pk_outbox_incidents PRIMARY KEY (message_id, incident_id, cluster), 
	CONSTRAINT fk_outbox_incidents_incident_id FOREIGN KEY(incident_id) REFERENCES incidents (id) ON DELETE CASCADE, 
	CONSTRAINT fk_outbox_incidents_message_id FOREIGN KEY(message_id) REFERENCES outbox (id) ON DELETE CASCADE
);
INSERT INTO "outbox_incidents" VALUES(1,2,'default');
INSERT INTO "outbox_incidents" VALUES(2,1,'default');
CREATE TABLE replicas (
	cluster TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	reaches_cluster BOOLEAN NOT NULL, 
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
INSERT INTO "reported_pods" VALUES(2,'default','Pod-web-v1-0','web-v1-0');
INSERT INTO "reported_pods" VALUES(1,'default','Pod-gone-v1-0','gone-v1-0');
CREATE TABLE seen_events (
	cluster TEXT NOT NULL, 
	event_id TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_seen_events PRIMARY KEY (cluster, event_id)
);
INSERT INTO "seen_events" VALUES('default','Ev1','2026-03-02 10:09:00.000000');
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
INSERT INTO "sqlite_sequence" VALUES('incident_log',5);
INSERT INTO "sqlite_sequence" VALUES('outbox',2);
INSERT INTO "sqlite_sequence" VALUES('mutes',1);
COMMIT;
