{{ include "zoneroller.admission" (dict "root" . "cleanup" false) }}
