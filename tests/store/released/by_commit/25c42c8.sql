BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE channel_names (
	cluster TEXT NOT NULL, 
	name TEXT NOT NULL, 
	channel_id TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	CONSTRAINT pk_channel_names PRIMARY KEY (cluster, name)
);
INSERT INTO "channel_names" VALUES('default','#alerts','CALERTS','2026-03-02 10:30:08.750000');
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
INSERT INTO "clusters" VALUES('default','2026-03-02 10:00:00.000000','',2,1,'2026-03-02',NULL,'2026-03-02 10:30:08.750000',NULL,NULL);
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
	at DATETIME NOT NULL, 
	CONSTRAINT pk_disruptions PRIMARY KEY (cluster, namespace, name, uid)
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
INSERT INTO "incident_log" VALUES(1,'default',1,'2026-03-02 10:00:00.000000','opened','no-scheduler',1);
INSERT INTO "incident_log" VALUES(2,'default',2,'2026-03-02 10:00:00.000000','opened','no-scheduler',1);
INSERT INTO "incident_log" VALUES(3,'default',2,'2026-03-02 10:06:01.250000','cleared','no-scheduler',0);
INSERT INTO "incident_log" VALUES(4,'default',2,'2026-03-02 10:08:02.500000','resolved','no-scheduler',0);
INSERT INTO "incident_log" VALUES(5,'default',3,'2026-03-02 10:06:01.000000','opened','cpu',1);
INSERT INTO "incident_log" VALUES(6,'default',3,'2026-03-02 10:11:28.750000','recounted','cpu',10);
INSERT INTO "incident_log" VALUES(7,'default',3,'2026-03-02 10:11:28.750000','tenfold','cpu',10);
INSERT INTO "incident_log" VALUES(8,'default',5,'2026-03-02 10:11:28.000000','opened','no-scheduler',1);
INSERT INTO "incident_log" VALUES(9,'default',4,'2026-03-02 10:11:28.000000','opened','no-scheduler',1);
INSERT INTO "incident_log" VALUES(10,'default',1,'2026-03-02 10:17:28.750000','acknowledged','no-scheduler',1);
INSERT INTO "incident_log" VALUES(11,'default',6,'2026-03-02 10:31:28.000000','opened','no-scheduler',1);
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
INSERT INTO "incidents" VALUES(1,'default','shop','Deployment','cart','#alerts','UCLICKER','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"no-scheduler","summary":{"type":"phrase","template":"The pod asks for the scheduler {name}, which has not looked at it: it is probably not running.","facts":{"name":{"type":"code","text":"absent"}}},"pods":1,"evidence":[{"type":"phrase","template":"By the default scheduler''s rules it would fit on {names}.","facts":{"names":{"type":"listing","items":["w1","w2"]}}}],"advice":[{"text":{"type":"phrase","template":"install or repair {name}, or remove {field}","facts":{"name":{"type":"code","text":"absent"},"field":{"type":"code","text":"schedulerName"}}},"actor":"platform"}]}],"uids":["Pod-cart-v1-0"]}','{"causes":["no-scheduler"],"pods":1}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:06:00.000000',NULL,NULL,'2026-03-02 10:34:01.250000','2026-03-02 10:06:00.000000',NULL);
INSERT INTO "incidents" VALUES(2,'default','shop','Deployment','mail','#alerts','','resolved','removed','{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"no-scheduler","summary":{"type":"phrase","template":"The pod asks for the scheduler {name}, which has not looked at it: it is probably not running.","facts":{"name":{"type":"code","text":"absent"}}},"pods":1,"evidence":[{"type":"phrase","template":"By the default scheduler''s rules it would fit on {names}.","facts":{"names":{"type":"listing","items":["w1","w2"]}}}],"advice":[{"text":{"type":"phrase","template":"install or repair {name}, or remove {field}","facts":{"name":{"type":"code","text":"absent"},"field":{"type":"code","text":"schedulerName"}}},"actor":"platform"}]}],"uids":["Pod-mail-v1-0"]}','{"causes":["no-scheduler"],"pods":1}',1,'2026-03-02 10:00:00.000000','2026-03-02 10:00:00.000000',NULL,'2026-03-02 10:06:00.000000','2026-03-02 10:06:01.250000','2026-03-02 10:08:02.500000','2026-03-02 10:06:00.000000','2026-03-02 10:06:00.000000',NULL);
INSERT INTO "incidents" VALUES(3,'default','shop','Deployment','web','#alerts','','open',NULL,'{"standing":{"ready":0,"desired":10,"pending":10},"explanations":[{"cause":"cpu","summary":{"type":"phrase","template":"The pod asks for {asked}, more than any {node} has even when empty: the largest, {name}, has {size}.","facts":{"asked":{"type":"amount","resource":"cpu","value":6000,"named":true},"node":"node","name":"w1","size":{"type":"amount","resource":"cpu","value":4000}}},"pods":10,"advice":[{"text":{"type":"phrase","template":"{steps}","facts":{"steps":{"type":"listing","items":[{"type":"phrase","template":"request {figures}","facts":{"figures":{"type":"listing","items":[{"type":"listing","items":[{"type":"amount","resource":"cpu","value":4000,"named":true}]}],"separator":" "}}}]}}},"verified":true,"room":{"placed":2,"wanted":10},"costs":[{"type":"phrase","template":"It gets less than it asked for; check that it can run on that."}],"commands":[{"argv":["kubectl","-n","shop","set","resources","deployment/web","-c","app","--requests=cpu=4"],"namespace":"shop"}]},{"text":{"type":"phrase","template":"add a node with more than {amount}","facts":{"amount":{"type":"amount","resource":"cpu","value":6000,"named":true}}},"actor":"platform"}]}],"uids":["Pod-web-v1-0","Pod-web-v1-1","Pod-web-v1-2","Pod-web-v1-3","Pod-web-v1-4","Pod-web-v1-5","Pod-web-v1-6","Pod-web-v1-7","Pod-web-v1-8","Pod-web-v1-9"]}','{"causes":["cpu"],"pods":10}',1,'2026-03-02 10:06:01.000000','2026-03-02 10:06:01.000000',NULL,'2026-03-02 10:11:01.250000',NULL,NULL,'2026-03-02 10:34:01.250000','2026-03-02 10:11:01.250000',NULL);
INSERT INTO "incidents" VALUES(4,'default','shop','StatefulSet','db','#alerts','','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"no-scheduler","summary":{"type":"phrase","template":"The pod asks for the scheduler {name}, which has not looked at it: it is probably not running.","facts":{"name":{"type":"code","text":"absent"}}},"pods":1,"evidence":[{"type":"phrase","template":"By the default scheduler''s rules it would fit on {names}.","facts":{"names":{"type":"listing","items":["w1","w2"]}}}],"advice":[{"text":{"type":"phrase","template":"install or repair {name}, or remove {field}","facts":{"name":{"type":"code","text":"absent"},"field":{"type":"code","text":"schedulerName"}}},"actor":"platform"}]}],"uids":["Pod-db-0"]}','{"causes":["no-scheduler"],"pods":1}',1,'2026-03-02 10:11:28.000000','2026-03-02 10:11:28.000000',NULL,'2026-03-02 10:16:32.500000',NULL,NULL,'2026-03-02 10:34:01.250000','2026-03-02 10:16:32.500000','2026-03-03 10:17:28.750000');
INSERT INTO "incidents" VALUES(5,'default','team','Deployment','api','CTEAM','','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"no-scheduler","summary":{"type":"phrase","template":"The pod asks for the scheduler {name}, which has not looked at it: it is probably not running.","facts":{"name":{"type":"code","text":"absent"}}},"pods":1,"evidence":[{"type":"phrase","template":"By the default scheduler''s rules it would fit on {names}.","facts":{"names":{"type":"listing","items":["w1","w2"]}}}],"advice":[{"text":{"type":"phrase","template":"install or repair {name}, or remove {field}","facts":{"name":{"type":"code","text":"absent"},"field":{"type":"code","text":"schedulerName"}}},"actor":"platform"}]}],"uids":["Pod-api-v1-0"]}','{"causes":["no-scheduler"],"pods":1}',1,'2026-03-02 10:11:28.000000','2026-03-02 10:11:28.000000',NULL,'2026-03-02 10:16:32.500000',NULL,NULL,'2026-03-02 10:34:01.250000','2026-03-02 10:16:32.500000',NULL);
INSERT INTO "incidents" VALUES(6,'default','shop','Deployment','late','#alerts','','open',NULL,'{"standing":{"ready":0,"desired":1,"pending":1},"explanations":[{"cause":"no-scheduler","summary":{"type":"phrase","template":"The pod asks for the scheduler {name}, which has not looked at it: it is probably not running.","facts":{"name":{"type":"code","text":"absent"}}},"pods":1,"evidence":[{"type":"phrase","template":"By the default scheduler''s rules it would fit on {names}.","facts":{"names":{"type":"listing","items":["w1","w2"]}}}],"advice":[{"text":{"type":"phrase","template":"install or repair {name}, or remove {field}","facts":{"name":{"type":"code","text":"absent"},"field":{"type":"code","text":"schedulerName"}}},"actor":"platform"}]}],"uids":["Pod-late-v1-0"]}','{"causes":["no-scheduler"],"pods":1}',1,'2026-03-02 10:31:28.000000','2026-03-02 10:31:28.000000',NULL,'2026-03-02 10:36:38.750000',NULL,NULL,'2026-03-02 10:36:38.750000','2026-03-02 10:36:38.750000',NULL);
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
INSERT INTO "mutes" VALUES(1,'default','shop','StatefulSet','db','','UCLICKER','','2026-03-03 10:17:28.750000');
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
INSERT INTO "outbox" VALUES(1,'default','fold:4b91b9206c9a48ebb30d0e2bbe7db621','#alerts','3c075962ed144fb4bf7a5c0736c1eb53','CALERTS','1','fold','{"mention":"SPLATFORM"}',NULL,9,6,9,0,'2026-03-02 10:06:00.000000',NULL,'2026-03-02 10:34:03.750000',NULL,'2026-03-02 10:06:00.000000');
INSERT INTO "outbox" VALUES(2,'default','alert:209a7c1e9d8f460c830c4d4489959e8b','#alerts','3c1591cda07240f3a370366c9a688399','CALERTS','2','alert','{"mention":"SPLATFORM"}',NULL,6,2,6,0,'2026-03-02 10:11:01.250000',NULL,'2026-03-02 10:34:02.500000',NULL,NULL);
INSERT INTO "outbox" VALUES(3,'default','retract:CALERTS:3','#alerts','b3e497c3d8c34408b8a1d205291a2241','CALERTS','3','retraction','{}',NULL,1,1,1,0,'2026-03-02 10:11:18.750000',NULL,'2026-03-02 10:11:18.750000',NULL,NULL);
INSERT INTO "outbox" VALUES(4,'default','reply:74f33048ed5a4bdca282a21bd052d181','#alerts','477f898e0a3a49c897875d560b04d33c','CALERTS','4','reply','{"mention":"SPLATFORM","change":"tenfold"}',2,1,1,1,0,'2026-03-02 10:11:28.750000',NULL,'2026-03-02 10:11:28.750000',NULL,NULL);
INSERT INTO "outbox" VALUES(5,'default','alert:a334d579875a468da2bdd41d3124511f','CTEAM','586db1ceef44445db5d35ccbc8b271f6','','','alert','{}',NULL,4,1,0,6,'2026-03-02 10:16:32.500000',NULL,NULL,'2026-03-02 10:38:28.750000',NULL);
INSERT INTO "outbox" VALUES(6,'default','alert:197cb645b054420ab4ae62a6a7b97342','#alerts','dd21301812ac4580a80d3cd8953bfa11','CALERTS','5','alert','{"mention":"SPLATFORM"}',NULL,4,2,4,0,'2026-03-02 10:16:32.500000',NULL,'2026-03-02 10:34:01.250000',NULL,NULL);
INSERT INTO "outbox" VALUES(7,'default','broken:CTEAM:2026-03-02','#alerts','dbaeb1a5ecee43dba55fa48f0cd8a641','CALERTS','6','broken-channel','{"channel":"CTEAM","error":"not_in_channel"}',NULL,1,1,1,0,'2026-03-02 10:16:32.500000',NULL,'2026-03-02 10:16:33.750000',NULL,NULL);
INSERT INTO "outbox" VALUES(8,'default','blind:2026-03-02T10:17:28.750000+00:00','#alerts','5c735da32888470e87f9f9d76000dc98','CALERTS','7','blind','{"mention":"SPLATFORM","start":"2026-03-02T10:17:28.750000Z"}',NULL,1,1,1,0,'2026-03-02 10:22:32.500000',NULL,'2026-03-02 10:22:32.500000',NULL,NULL);
INSERT INTO "outbox" VALUES(9,'default','sight:2026-03-02T10:17:28.750000+00:00','#alerts','6154769b73f1475eafd5c73e4ce27698','CALERTS','8','sight','{"start":"2026-03-02T10:17:28.750000Z","end":"2026-03-02T10:23:28.750000Z"}',NULL,1,1,1,0,'2026-03-02 10:23:28.750000',NULL,'2026-03-02 10:23:28.750000',NULL,NULL);
INSERT INTO "outbox" VALUES(10,'default','digest:2026-03-02:#alerts','#alerts','233385457c3a49768c2beae026e50ddd','CALERTS','9','digest','{"start":"2026-03-01T10:30:08.750000Z","end":"2026-03-02T10:30:08.750000Z"}',NULL,1,1,1,0,'2026-03-02 10:30:08.750000',NULL,'2026-03-02 10:30:08.750000',NULL,NULL);
INSERT INTO "outbox" VALUES(11,'default','digest:2026-03-02:CTEAM','CTEAM','faea63b3ec0342caba6dfc8fb863358a','','','digest','{"start":"2026-03-01T10:30:08.750000Z","end":"2026-03-02T10:30:08.750000Z"}',NULL,1,1,0,4,'2026-03-02 10:30:08.750000',NULL,NULL,'2026-03-02 10:40:38.750000',NULL);
INSERT INTO "outbox" VALUES(12,'default','alert:72bf65c6154542dcb3778bf81fadc5c3','#alerts','2fc7ad42abb543218a7b9f82df2c524d','','','alert','{"mention":"SPLATFORM"}',NULL,1,1,0,1,'2026-03-02 10:36:38.750000','2026-03-02 10:36:38.750000',NULL,'2026-03-02 10:36:39.750000',NULL);
CREATE TABLE outbox_incidents (
	message_id INTEGER NOT NULL, 
	incident_id INTEGER NOT NULL, 
	cluster TEXT NOT NULL, 
	CONSTRAINT pk_outbox_incidents PRIMARY KEY (message_id, incident_id, cluster), 
	CONSTRAINT fk_outbox_incidents_incident_id FOREIGN KEY(incident_id) REFERENCES incidents (id) ON DELETE CASCADE, 
	CONSTRAINT fk_outbox_incidents_message_id FOREIGN KEY(message_id) REFERENCES outbox (id) ON DELETE CASCADE
);
INSERT INTO "outbox_incidents" VALUES(1,1,'default');
INSERT INTO "outbox_incidents" VALUES(1,2,'default');
INSERT INTO "outbox_incidents" VALUES(2,3,'default');
INSERT INTO "outbox_incidents" VALUES(4,3,'default');
INSERT INTO "outbox_incidents" VALUES(5,5,'default');
INSERT INTO "outbox_incidents" VALUES(6,4,'default');
INSERT INTO "outbox_incidents" VALUES(12,6,'default');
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
INSERT INTO "reported_pods" VALUES(1,'default','Pod-cart-v1-0','cart-v1-0');
INSERT INTO "reported_pods" VALUES(2,'default','Pod-mail-v1-0','mail-v1-0');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-0','web-v1-0');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-1','web-v1-1');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-2','web-v1-2');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-3','web-v1-3');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-4','web-v1-4');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-5','web-v1-5');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-6','web-v1-6');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-7','web-v1-7');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-8','web-v1-8');
INSERT INTO "reported_pods" VALUES(3,'default','Pod-web-v1-9','web-v1-9');
INSERT INTO "reported_pods" VALUES(5,'default','Pod-api-v1-0','api-v1-0');
INSERT INTO "reported_pods" VALUES(4,'default','Pod-db-0','db-0');
INSERT INTO "reported_pods" VALUES(6,'default','Pod-late-v1-0','late-v1-0');
CREATE INDEX ix_disruptions_cluster_at ON disruptions (cluster, at);
CREATE INDEX ix_incidents_cluster_namespace_name ON incidents (cluster, namespace, name);
CREATE INDEX ix_incidents_cluster_resolved_at ON incidents (cluster, resolved_at);
CREATE INDEX ix_outbox_cluster_created_at ON outbox (cluster, created_at);
CREATE INDEX ix_outbox_parent_id ON outbox (parent_id);
CREATE INDEX ix_incident_log_incident_id ON incident_log (incident_id);
CREATE INDEX ix_outbox_incidents_incident_id ON outbox_incidents (incident_id);
CREATE INDEX ix_reported_pods_cluster_name ON reported_pods (cluster, name);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('incidents',6);
INSERT INTO "sqlite_sequence" VALUES('incident_log',11);
INSERT INTO "sqlite_sequence" VALUES('outbox',12);
INSERT INTO "sqlite_sequence" VALUES('mutes',1);
COMMIT;
